"""What a user's type checker makes of the API. A line that ends with `# wrong` must be an error."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import llamarunner

PROGRAM = """\
import enum, re
from dataclasses import dataclass
from typing import Literal
from typing_extensions import reveal_type
from llamarunner import LlamaRunner, __version__, load, sync
from llamarunner.testing import FakeRunner

fake: LlamaRunner = FakeRunner(["7"])
blocking_fake: sync.LlamaRunner = FakeRunner(lambda asked: asked.prompt).blocking()
load("model.gguf", n_ctx=64, revision="v2", on_progress=lambda news: print(news.done))
load("model.gguf", n_ctx="64")  # wrong

@dataclass
class Order:
    id: int

class Colour(enum.Enum):
    RED = 1

def find(number: int) -> Order:
    return Order(number)

async def main() -> int:
    async with load("model.gguf", {"context": {"nCtx": 64, "n_seq_max": 2}}) as runner:
        reveal_type((await runner.ask("a", output=list[Order])).value)  # list[Order]
        reveal_type((await runner.ask("a", temperature=0.2, max_tokens=3)).value)  # str
        reveal_type((await runner.ask("a", output=re.compile("a"))).value)  # Any
        reveal_type((await runner.ask("a", output=Colour)).value)  # Colour
        reveal_type((await runner.ask("a", output=Order | None)).value)  # Order | None
        reveal_type((await runner.ask("a", output=Literal["x"])).value)  # Literal['x']
        reveal_type((await runner.ask("a", output={"type": "object"})).value)  # Any
        reveal_type((await runner.chat(tools=[find]).ask("a", output=Order)).value)  # Order
        reveal_type(await runner.choose("a", ["b"], system="c"))  # dict[str, float]
        async for text in runner.ask([{"role": "user", "content": "a"}]):
            reveal_type(text)  # str
        async for reply in runner.ask_each(["a", [b"png", "b"]], output=Order):
            reveal_type(reply.value)  # Order
        await runner.ask("a", temprature=0.2)  # wrong
        await runner.ask("a", max_tokens="3")  # wrong
        await runner.choose("a", ["b"], top_p=1)  # wrong
        runner.chat(sytem="a")  # wrong
        runner.ask_each(["a"], sed=1)  # wrong

        stream = runner.createGenerationStream({"prompt": "a", "max_generated_tokens": 1})
        runner.createGenerationStream({"prompt": "a"}, logits_processor=lambda ids, row: row * 2)
        runner.createGenerationStream({"prompt": "a", "maxTokens": 1})  # wrong
        runner.create_generation_stream({"prompt": "a", "samplers": [{"type": "top_k"}]})  # wrong
        runner.createChatStream({})  # wrong
        async for chunk in stream:
            return chunk.piece  # wrong
    return 0

with sync.load("model.gguf") as blocking:
    reveal_type(blocking.ask("a", output=list[Order]).value)  # list[Order]
    reveal_type(blocking.chat().ask("a").value)  # str
    reveal_type(next(blocking.ask("a", stream=True)))  # str
    reveal_type(next(blocking.ask_each(["a"], output=Order)).value)  # Order
    reveal_type(__version__)  # str
    blocking.ask("a", temprature=0.2)  # wrong
"""


def mypy(folder):
    command = [sys.executable, "-m", "mypy", "--strict", "--output=json", "program.py"]
    report = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    for each in map(json.loads, report.splitlines()):
        yield each["line"], each["severity"], re.sub(r"builtins\.|program\.", "", each["message"])


def pyright(folder):
    if not shutil.which("node"):
        pytest.skip("pyright needs Node.js")
    # It does not follow an editable install.
    settings = {"extraPaths": [str(Path(llamarunner.__file__).parents[1])]}
    (folder / "pyrightconfig.json").write_text(json.dumps(settings))
    command = [sys.executable, "-m", "pyright", "--pythonpath", sys.executable, "--outputjson"]
    offline = os.environ | {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}  # so it looks for no update
    report = subprocess.run(command, cwd=folder, env=offline, capture_output=True, text=True).stdout
    for each in json.loads(report)["generalDiagnostics"]:
        yield each["range"]["start"]["line"] + 1, each["severity"], each["message"]


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_types_are_inferred_and_mistakes_are_errors(tmp_path, checker):
    (tmp_path / "program.py").write_text(PROGRAM)
    found = {}
    for line, severity, message in checker(tmp_path):
        if severity == "error":
            found[line] = "wrong"
        elif revealed := re.search(r'(?:Revealed type|Type of ".*") is "(.*)"$', message):
            found.setdefault(line, revealed[1])
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert found == {number: line.partition("  # ")[2] for number, line in lines if "  # " in line}
