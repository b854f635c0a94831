"""The TOML file that lists a server's models, and the flags that say the same."""

import math
import os
import shutil
from pathlib import Path

import pytest

from llamarunner import OptionError
from llamarunner.server._pool.models_file import read_models_file
from llamarunner.server._pool.spec import Duration, ModelSpec
from tests.server.process import HELLO, command, running
from tests.support import tiny_models
from tests.support.running import generate


@pytest.fixture
def read(tmp_path):
    def read(text, **base):
        (tmp_path / "models.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_models_file(str(tmp_path / "models.toml"), ModelSpec(**base))

    return read


async def test_each_model_of_the_sample_has_its_own_settings(tiny, hybrid, start, tmp_path):
    shutil.copy(Path(__file__).with_name("samples") / "version-1.toml", tmp_path)
    shutil.copy(tiny, tmp_path / "first.gguf")
    shutil.copy(hybrid, tmp_path / "second.gguf")
    adapter = tiny_models.write_lora(tmp_path / "adapter.gguf", seed=1)
    (tmp_path / "stack.json").write_text('[{"type": "top-k", "topK": 1}]')
    runner = await start()
    lora = [{"id": await runner.loadAdapter(adapter), "scale": 2}]
    plain, adapted = await generate(runner, budget=6), await generate(runner, budget=9, lora=lora)
    assert not adapted.text.startswith(plain.text)

    flags = ("-t", 1, "-c", 128, "-n", 9, "--temp", 2)
    with running(command("--models-file", tmp_path / "version-1.toml", *flags)) as server:
        listed = {each["id"]: each["meta"]["n_ctx"] for each in server.get("/v1/models")["data"]}
        assert listed == {"greedy": 256, "adapted": 128, "second.gguf": 128}
        for name, expected in (("greedy", plain), ("adapted", adapted)):
            assert (
                server.post("/completion", model=name, prompt="hello")["content"] == expected.text
            )
        assert server.post("/completion", model="gpt-4o", prompt="a")["model"] == "greedy"
        assert server.get("/v1/models/greedy")["tags"] == ["short"]
        assert server.get("/lora-adapters?model=greedy") == []
        shown = server.post("/apply-template", model="second.gguf", messages=HELLO)
        assert shown["prompt"] == "Dear hello"


def test_paths_start_at_the_file_and_other_names_stay(read, tmp_path):
    (tmp_path / "folder").mkdir()
    names = ["folder", "folder:Q4_K_M", "a/missing.gguf", "/b.gguf", "owner/repo:file.gguf"]
    specs = read("".join(f'[[models]]\nmodel = "{name}"\n' for name in names))
    assert [spec.name for spec in specs] == names
    assert [spec.model for spec in specs] == [os.path.join(tmp_path, n) for n in names[:4]] + names[
        4:
    ]


def test_an_entry_overrides_the_flags_whatever_it_calls_a_field(read):
    flags = {"n-predict": 5, "temperature": 0.5, "seed": 3}
    base = {"defaults": flags, "options": {"context": {"nCtx": 64, "nThreads": 1}}}
    text = '[[models]]\nmodel = "a"\ndefaults.max_tokens = 7\noptions.context.n_ctx = 99'
    [spec] = read(text, **base)
    assert spec.defaults == {"maxGeneratedTokens": 7, "temperature": 0.5, "seed": 3}
    assert spec.options == {"context": {"nCtx": 99, "nThreads": 1}}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(read, encoding):
    text = '[[models]]\nmodel = "a"\nalias = "é"\n'
    assert read(text.replace("\n", "\r\n").encode(encoding)) == read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "models: is required"),
        ("[models", "not valid TOML"),
        ("version = 2\nnew = 1", "version: is 2, which needs a newer"),
        ("[[modles]]", "modles: unknown key; did you mean models"),
        ("[models]", "models: expected a list"),
        ("[[models]]", r"models\[0\].model: is required"),
        *(
            (f'[[models]]\nmodel = "a"\n{line}', rf"models\[0\]\.{message}")
            for line, message in [
                ("aliass = 'b'", "aliass: unknown key; did you mean alias"),
                ("options.context.nCtx = -1", "options.context.nCtx: must be"),
                ("defaults.temprature = 1", "defaults.temprature: .* did you mean temperature"),
                ("samplers = [{type = 'top-q'}]", r"samplers\[0\].type: expected one of"),
                ("samplers = []\ndefaults.top_k = 3", "defaults.top_k: cannot be combined"),
                ("keep_alive = 'soon'", "keep_alive: expected seconds"),
                ("projector = true", "projector: expected a name, or false"),
            ]
        ),
    ],
)
def test_a_mistake_is_named_with_its_place(read, text, message):
    with pytest.raises(OptionError, match=f"models.toml: {message}"):
        read(text)


@pytest.mark.parametrize(
    ("given", "seconds"),
    [(0, 0), (2.5, 2.5), ("90", 90), ("1h30m", 5400), ("250ms", 0.25), ("0s", 0), (".5m", 30)]
    + [(forever, math.inf) for forever in (-1, "-1", "-5m", 1e200)],
)
def test_durations(given, seconds):
    assert Duration().check(given, "keep_alive") == seconds


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "give a model with --model"),
        (("-m", "a", "-m", "a"), "two models are named a"),
        (("-m", "a", "-m", "b", "-a", "c"), "--alias: expected one for each -m, which is 2"),
        (("-m", "a", "-m", "b", "--lora", "c"), "--lora: is for one model"),
        (("-m", "a", "-a", "c,d", "-m", "b", "-a", "d"), "two models are named d"),
        (("-m", "a", "--keep-alive", "1d"), "--keep-alive: expected seconds"),
    ],
)
def test_flags_that_would_lose_something_are_refused(cli, flags, message):
    result = cli("serve", "--port", 0, *flags)
    assert (result.status, message in result.err) == (2, True), result.err
