import json
import math
import re

import gguf
import numpy as np
import pytest

from llamarunner import _cli, sync
from tests.models.checkpoints import write_checkpoint
from tests.support import tiny_models, tiny_projectors
from tests.support.platforms import SANDBOX_FLAG, is_private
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


@pytest.mark.parametrize("worker", sorted({SANDBOX_FLAG, "--isolate"}))
def test_inspect_shows_a_files_text_as_text(cli, tmp_path, worker):
    template = "[/bold]:smile:\x1b[2J\n"
    model = tiny_models.write_llama(tmp_path / "[red]m.gguf", chat_template=template)
    shown = cli("inspect", model).ok()
    assert str(model) in shown
    assert r"[/bold]:smile:\x1b[2J\n" in shown
    assert re.search(r"eos +2 <\|im_end\|>", shown)
    facts = json.loads(cli("inspect", model, "--json", worker).ok())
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


@pytest.mark.parametrize("mine", ["Buy milk", '{"role": "mine"}', "[1]"])
def test_a_saved_chat_is_private_and_a_script_replaces_no_other_file(cli, tiny, tmp_path, mine):
    (notes := tmp_path / "notes.txt").write_text(mine)
    script = f"/save {tmp_path}/new.json\n/save {notes}".encode()
    outcome = cli("chat", "-m", tiny, "-t", 1, stdin=script)
    assert (outcome.status, "is not a saved chat" in outcome.err) == (1, True)
    assert (notes.read_text(), is_private(tmp_path / "new.json")) == (mine, True)


def test_a_long_chat_outlives_its_context(chat, library):
    outcome, turns = chat([f"line {n}" for n in range(8)], "-c", 200, "-sys", "Hi.")
    assert (len(turns), "cut short" in outcome.err) == (17, False)
    hidden = int(re.findall(r"first (\d+) messages", outcome.err)[-1])
    assert turns[-1][1] == library([turns[0], *turns[1 + hidden : -1]])[:-1]


def test_a_mistyped_command_is_not_sent(chat):
    outcome, turns = chat(["/sav a.json", "/Clear", "/undo it", "/save", "//tmp is full"])
    assert [content for role, content in turns if role == "user"] == ["/tmp is full"]
    assert outcome.err.count("is not a command, and was not sent") == 4


def test_m_names_the_model_everywhere(cli, tiny, tmp_path):
    for command in ("pull", "inspect"):
        assert str(tiny) in cli(command, "-m", tiny).ok()
        assert "give one MODEL" in cli(command, tiny, "-m", tiny).error()
    assert (
        cli("quantize", "-m", tiny, tmp_path / "q.gguf", "Q8_0").ok() == f"{tmp_path / 'q.gguf'}\n"
    )
    assert "expected SOURCE" in cli("quantize", tiny, "Q8_0").error()
    assert "give one MODEL" in cli("convert", "-o", tmp_path / "c.gguf").error()
    for command, *flags in (("convert", "-o", tmp_path / "c.gguf"), ("rm",)):
        assert cli(command, "-m", "./no", *flags) == cli(command, "./no", *flags)
    commands = _cli.command_group().commands
    lacking = [
        name for name, each in commands.items() if not any("-m" in p.opts for p in each.params)
    ]
    assert lacking == ["list"]


def test_embed_prints_each_texts_vector(cli, tiny):
    with sync.load(tiny) as runner:
        expected = runner.embed({"inputs": ["one", "two\x9b"]})
    piped = cli("embed", "-m", tiny, stdin="\ufeffone\r\n\r\ntwo\x9b".encode()).ok()
    assert piped == cli("embed", "-m", tiny, "-p", "one", "-p", "two\x9b").ok()
    rows = [json.loads(line) for line in piped.splitlines()]
    assert ([row["text"] for row in rows], piped.isascii()) == (["one", "two\x9b"], True)
    assert [row["embedding"] for row in rows] == pytest.approx(expected, abs=1e-6)
    too_long = ("embed", "-m", tiny, "-c", 64, "-p", "a", "-p", "x" * 99)
    assert re.search("text 2: .*--truncate", cli(*too_long).error(1))
    assert len(cli(*too_long, "--truncate").ok().splitlines()) == 2


def test_image_goes_with_the_prompt(cli, sliding, tmp_path):
    eyes = tiny_projectors.write_non_causal(tmp_path / "eyes.gguf")
    (picture := tmp_path / "a.png").write_bytes(tiny_projectors.png(tiny_projectors.noise(1)))
    with sync.load(sliding, projector=eyes) as runner:
        expected = runner.ask("What?", images=picture, temperature=0, max_tokens=6)
    flags = ("-m", sliding, "--mmproj", eyes, "--temp", 0, "--max-tokens", 6)
    said = json.loads(cli("run", *flags, "--image", picture, "-p", "What?", "--json").ok())
    assert (said["response"], said["usage"]["promptTokens"]) == (
        expected.text,
        expected.usage.promptTokens,
    )
    typed = f"What?\nAnd?\n/save {tmp_path}/chat.json".encode()
    assert cli("chat", *flags, "--image", picture, stdin=typed).out.startswith(expected.text)
    saved = json.loads((tmp_path / "chat.json").read_text())
    assert (saved[0]["content"][0]["type"], saved[2]["content"]) == ("image", "And?")
    cli("run", *flags, "--messages", tmp_path / "chat.json", "-p", "More?").ok()
    assert "No such file" in cli("run", *flags, "--image", "none.png", "-p", "a").error(1)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (
            "samplers:\r\n  - type: top-k  # few\r\n    topK: 3\r\n  - {type: min-p, minP: 1e-2}",
            None,
        ),
        ("\ufeff---\n- type: top-k\n  top_k: 3\n- type: min-p\n  min_p: .01", None),
        ("- type: top-k\n  topK: 3\n  topK: 4", "line 3: not valid YAML: found duplicate key"),
        ("- type: top-k\n\ttopK: 3", "line 2: not valid YAML"),
        ("- !!python/object/apply:os.getpid []", "not valid YAML"),
        ("- type: top-k\n  topK: three", "samplers[0].topK: expected an integer"),
        ("# nothing", "is empty"),
        ("[" * 5000, "nested too deeply"),
        ("# " * 2**20, "larger than the limit"),
    ],
    ids=range(9),
)
def test_a_stack_in_yaml(run, tmp_path, text, fault):
    (tmp_path / "stack.yml").write_bytes(text.encode())
    outcome = run("-p", "a", "--seed", 1, "--samplers", tmp_path / "stack.yml")
    if fault:
        assert fault in outcome.error()
    else:
        same = b'[{"type": "top-k", "topK": 3}, {"type": "min-p", "minP": 0.01}]'
        assert outcome.ok() == run("-p", "a", "--seed", 1, "--samplers", "-", stdin=same).ok()
