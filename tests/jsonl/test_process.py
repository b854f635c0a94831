"""`llamarunner run --jsonl` as other programs see it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from llamarunner._fields.decoding import MAX_LINE_CHARACTERS
from tests.jsonl.talking import ENDLESS, command, connected, reply, text_of
from tests.support.platforms import SANDBOX_FLAG, posix_only
from tests.support.running import run_python

EXAMPLES = Path(__file__).parents[2] / "examples"
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
PELICAN = '{"prompt": "Names for a pet pelican", "temp": 0.5, "repeat-penalty": 1.5, "n": 12}'


def test_pipes_and_an_oversized_line(tiny):
    lines = [PELICAN, "x" * (MAX_LINE_CHARACTERS + 1), '{"id": 1, "prompt": "a", "n": 99}']
    result = subprocess.run(
        command(tiny, "--jsonl", SANDBOX_FLAG, "--ignore-eos"),
        input="\n".join(lines).encode(),
        capture_output=True,
    )
    assert (result.returncode, result.stderr) == (0, b"")
    ends = [line for line in map(reply, result.stdout.splitlines()) if "end" in line]
    found = {
        end["error"]["code"] if "error" in end else end["usage"]["generatedTokens"] for end in ends
    }
    assert found == {12, "line-too-long", 99}


def test_files_from_powershell(tiny, tmp_path):
    (tmp_path / "in").write_bytes(f"{PELICAN}\r\n\r\n{PELICAN}".encode("utf-16"))
    with (tmp_path / "in").open("rb") as source, (tmp_path / "out").open("wb") as output:
        flags = ["--jsonl", "--seed", "1", "--ignore-eos"]
        subprocess.run(command(tiny, *flags), stdin=source, stdout=output, check=True)
    lines = [reply(line) for line in (tmp_path / "out").read_bytes().splitlines()]
    first, second = lines[: len(lines) // 2], lines[len(lines) // 2 :]
    assert text_of(first) == text_of(second) != ""


def test_closed_stdout_ends_it_quietly(tiny):
    with subprocess.Popen(command(tiny, "--jsonl"), bufsize=0, **PIPES) as server:
        server.stdin.write(json.dumps(ENDLESS).encode() + b"\n")
        assert "content" in reply(server.stdout.readline())
        server.stdout.close()
        assert (server.wait(60), server.stderr.read()) == (0, b"")


def test_nothing_but_protocol_reaches_stdout(tiny):
    script = """
        import anyio, os, sys, llamarunner
        from llamarunner._jsonl import serve_stdio

        async def main():
            async with llamarunner.load(sys.argv[1]) as runner:
                tokenize = runner.tokenize
                runner.tokenize = lambda *given: (os.write(1, b"noise"), tokenize(*given))[1]
                await serve_stdio(runner)

        anyio.run(main)
    """
    result = run_python(script, tiny, input='{"prompt": "a", "n": 0, "logit_bias": {"a": 1}}')
    assert (reply(result.stdout)["finishReason"], result.stderr) == ("length", "noise")


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, -2), (signal.SIGTERM, 0)])
@posix_only("Unix sockets in Python")
async def test_socket_is_removed_on_a_signal(tiny, tmp_path, ending, status):
    path = tmp_path / "s"
    with subprocess.Popen(command(tiny, "--socket", str(path)), **PIPES) as server:
        try:
            async with connected(path) as client:
                await client.send(ENDLESS)
                assert "content" in await client.line()
        finally:
            server.send_signal(ending)
        assert server.communicate(timeout=60) == (b"", b"")
    assert (server.returncode, path.exists()) == (status, False)


@pytest.mark.parametrize(
    ("example", "tools"), [("json_lines.sh", ["sh", "jq"]), ("json_lines.mjs", ["node"])]
)
def test_examples(smol, example, tools):
    if not all(map(shutil.which, tools)):
        pytest.skip(f"needs {tools}")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    result = subprocess.run(
        [tools[0], EXAMPLES / example, smol], env=environment, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "Paris" in result.stdout
    assert "Rome" in result.stdout
