"""The in-process runner, inside a host's own filter that kills on anything not in the docs."""

import re
import signal
from pathlib import Path

import pytest

from tests.support.platforms import linux_only
from tests.support.running import run_python
from tests.support.tiny_projectors import image

pytestmark = linux_only("seccomp")

DOCS = Path(__file__).parents[2] / "docs" / "sandbox.md"

SCRIPT = """
    import errno, os, socket, sys
    import {loop}
    import llamarunner
    import pyseccomp as seccomp

    PICTURE = {picture}
    descriptor = os.open(sys.argv[1], os.O_RDONLY)
    data = os.pread(descriptor, 2**30, 0)
    rules = seccomp.SyscallFilter(seccomp.KILL_PROCESS)
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
    rules.add_rule(seccomp.ALLOW, "clone", seccomp.Arg(0, seccomp.MASKED_EQ, 0x10000, 0x10000))
    for name in {calls}:
        rules.add_rule(seccomp.ALLOW, name)
    rules.load()

    async def main():
        context = {{"nCtx": 2048, "nThreads": 12}}
        for model in (data, descriptor):
            async with llamarunner.load(model, {{"context": context}}) as runner:
                messages = [{{"role": "user", "content": "a lone \\ud800"}}]
                options = {{"samplers": [{{"type": "dist"}}], "jsonSchema": {{"type": "boolean"}}}}
                print(await runner.createChatStream({{"messages": messages, **options}}).text())
                word = {{"type": "string", "pattern": r"^\\w\\D$"}}
                schema = {{"properties": {{"a": word, "b": {{"type": "number", "maximum": 2.5}}}}}}
                tools = [{{"function": {{"name": "f", "parameters": schema}}}}]
                options = {{"tools": tools, "toolChoice": "required", "maxGeneratedTokens": 2}}
                await runner.createChatStream({{"messages": messages, **options}}).text()
                dated = {{"messages": messages, "chatTemplate": "{{{{ strftime_now('%Y') }}}}"}}
                assert int(await runner.formatChat(dated)) > 2000
                shown = [{{"role": "user", "content": [{{"type": "image", "data": PICTURE}}]}}]
                try:
                    await runner.createChatStream({{"messages": shown}}).text()
                except llamarunner.ModelError as error:
                    assert "needs a projector" in str(error)
                await runner.loadState(await runner.saveState({{"prompt": "hello"}}))
                await runner.tokenize("frees much memory " * 50_000)
                try:
                    await runner.initialize({{}}, data[:100])
                except llamarunner.ModelError:
                    print("refused", flush=True)

    {run}
    {afterwards}
"""


def run_filtered(tiny, loop, afterwards=""):
    table = DOCS.read_text().partition("## Inside your own sandbox")[2].partition("\n## ")[0]
    rows = [row.split("|")[2] for row in table.splitlines() if row.startswith("| ")]
    calls = set(re.findall(r"`(\w+)`", " ".join(rows))) - {"clone", "clone3"}
    assert not calls & {"open", "openat", "socket", "connect", "execve", "fork", "vfork"}
    run = {"asyncio": "asyncio.run(main())", "trio": "trio.run(main)"}[loop]
    return run_python(
        SCRIPT.format(
            picture=image(1, 4, 4)["data"], loop=loop, calls=calls, run=run, afterwards=afterwards
        ),
        tiny,
    )


@pytest.mark.parametrize("loop", ["asyncio", "trio"])
def test_loads_and_generates(tiny, loop):
    result = run_filtered(tiny, loop)
    assert (result.returncode, result.stderr) == (0, "")
    assert re.fullmatch(r"((true|false)\s+refused\n){2}", result.stdout)


def test_the_filter_does_kill(tiny):
    result = run_filtered(tiny, "asyncio", "open(sys.argv[1])")
    assert (result.returncode, result.stdout.count("refused")) == (-signal.SIGSYS, 2)
