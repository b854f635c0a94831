import json
import math
import re

import gguf
import numpy as np
import pytest

from llamarunner import sync
from tests.models.checkpoints import write_checkpoint
from tests.support import tiny_models
from tests.support.scores import log_softmax


def test_pull_convert_quantize_and_inspect(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("LLAMARUNNER_CACHE", str(tmp_path / "cache"))
    folder, half, small = write_checkpoint(tmp_path / "m"), tmp_path / "a.gguf", tmp_path / "b.gguf"
    pulled = cli("pull", folder).ok().removesuffix("\n")
    assert pulled.startswith(str(tmp_path / "cache"))
    assert cli("convert", folder, "-o", half, "--quantize", "f16").ok() == f"{half}\n"
    assert cli("quantize", half, small, "q4_0", "-t", 1).ok() == f"{small}\n"
    for path, kind in ((pulled, "Q8_0"), (half, "F16"), (small, "Q4_0")):
        assert re.search(f"quantization +{kind}\n", cli("inspect", path).ok())

    assert "choose from" in cli("quantize", half, small, "Q9").error()
    assert "is the source" in cli("quantize", half, half, "Q8_0").error()
    assert "missing" in cli("convert", tmp_path / "missing", "-o", half).error(1)
    cli("quantize", small, half, "Q8_0").error(1)
    cli("quantize", small, half, "Q8_0", "--allow-requantize", "-t", 1).ok()


def test_inspect_shows_a_files_text_as_text(cli, tmp_path):
    template = "[/bold]:smile:\x1b[2J\n"
    model = tiny_models.write_llama(tmp_path / "[red]m.gguf", chat_template=template)
    shown = cli("inspect", model).ok()
    assert str(model) in shown
    assert r"[/bold]:smile:\x1b[2J\n" in shown
    assert re.search(r"eos +2 <\|im_end\|>", shown)
    facts = json.loads(cli("inspect", model, "--json", "--sandbox").ok())
    assert (facts["path"], facts["chatTemplate"]) == (str(model), template)
    assert facts["nParams"] == sum(each.n_elements for each in gguf.GGUFReader(model).tensors)


def test_samplers_shows_each_stage(cli, tiny, tmp_path):
    stack = [
        {"type": "top-k", "topK": 3},
        {"type": "top-p", "topP": 1},
        {"type": "temperature", "temp": 2},
    ]
    (tmp_path / "s.json").write_text(json.dumps(stack))
    flags = ("-m", tiny, "-t", 1, "-p", "hello", "--raw", "--samplers", tmp_path / "s.json")
    blocks = [block.splitlines() for block in cli("samplers", *flags).ok().split("\n\n")]
    assert [block[0] for block in blocks] == [
        "model: 288 candidates",
        "1. top-k topK=3: 3 candidates, 285 removed",
        "2. top-p topP=1.0: does nothing with these settings",
        "3. temperature temp=2.0: 3 candidates",
        "4. dist: draws from 3 candidates",
    ]
    with sync.load(tiny, {"context": {"nThreads": 1}}) as runner:
        logits = runner.evaluate({"prompt": "hello"})
    best = np.argsort(-logits)[:5]
    for block, expected in (
        (blocks[0], log_softmax(logits)[best]),
        (blocks[1], log_softmax(logits[best[:3]])),
        (blocks[3], log_softmax(logits[best[:3]] / 2)),
    ):
        rows = [re.fullmatch(r' +(\d+)  ".*" +([\d.]+)% *(█*)', line) for line in block[1:]]
        for row, token, logprob in zip(rows, best[: len(rows)], expected, strict=True):
            assert (int(row[1]), len(row[3])) == (token, round(30 * math.exp(logprob)))
            assert float(row[2]) == pytest.approx(100 * math.exp(logprob), abs=0.01)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (("--mirostat", 2), "2. mirostat "),
        (("--adaptive-target", 0.3), "adaptive-p adaptiveTarget=0.3"),
        (("--grammar", r'root ::= "\x1b" | "é"'), r'"\x1b"'),
        (("-l", "198+99"), r'"\xc3"'),
    ],
)
def test_samplers_with_flags(cli, tiny, flags, expected):
    assert expected in cli("samplers", "-m", tiny, "-t", 1, "-p", "hello", *flags).ok()


@pytest.fixture
def chat(cli, tiny, tmp_path):
    """Feeds `llamarunner chat` some lines, and gives its outcome and its conversation."""

    def chat(lines, *flags):
        script = "\r\n".join([*lines, f"/save {tmp_path}/my chat.json", "/exit", "unread"])
        common = ("-m", tiny, "-t", 1, "-n", 12, "--temp", 0)
        outcome = cli("chat", *common, *flags, stdin=script.encode())
        assert outcome.status == 0
        saved = json.loads((tmp_path / "my chat.json").read_text())
        return outcome, [(message["role"], message["content"]) for message in saved]

    return chat


def test_chat_remembers_undoes_clears_and_resumes(chat, library, tmp_path):
    lines = ["forgotten", "/clear", "hello", "", "mistake", "/undo", "/what", "/usr/bin is?"]
    outcome, turns = chat(lines, "-sys", "Be brief.")
    assert [content for _, content in [turns[0], *turns[1::2]]] == [
        "Be brief.",
        "hello",
        "/usr/bin is?",
    ]
    assert turns[4] == ("assistant", library(turns[:4])[:-1])
    assert outcome.out.endswith(turns[4][1] + "\n\n")
    assert "/save FILE" in outcome.err
    _, resumed = chat(["more"], "--messages", tmp_path / "my chat.json")
    assert (resumed[:5], len(resumed)) == (turns, 7)


def test_a_long_chat_outlives_its_context(chat, library):
    outcome, turns = chat([f"line {n}" for n in range(8)], "-c", 200, "-sys", "Hi.")
    assert (len(turns), "cut short" in outcome.err) == (17, False)
    hidden = int(re.findall(r"first (\d+) messages", outcome.err)[-1])
    assert turns[-1][1] == library([turns[0], *turns[1 + hidden : -1]])[:-1]
