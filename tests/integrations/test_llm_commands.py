"""`llm llamarunner`, its file, and llm's own commands."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import llm
import pytest

from tests.support import tiny_models
from tests.support.platforms import IS_LINUX, posix_only
from tests.support.running import SMOL, run_python

SAMPLE = (Path(__file__).parent / "samples" / "version-1.json").read_text(encoding="utf-8")
ONE_THREAD = ("-o", "n_threads", "1")
SAYS_OK = ("-o", "grammar", 'root ::= "OK"')


def listed(run_llm):
    return json.loads(run_llm("llamarunner", "list", "--json"))


def program(*arguments):
    command = [sys.executable, "-m", "llm", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def test_add_list_use_and_remove(run_llm, tiny, tmp_path, monkeypatch):
    shutil.copy(tiny, tmp_path / "my model.Q8_0.gguf")
    monkeypatch.chdir(tmp_path)
    added = run_llm("llamarunner", "add", "my model.Q8_0.gguf", *ONE_THREAD)
    assert added.startswith("Added llamarunner/my-model.Q8_0.")
    monkeypatch.chdir("/")
    assert "llamarunner/my-model.Q8_0 (aliases: my-model.Q8_0)" in run_llm("models")
    assert "top_k: int" in run_llm("models", "--options", "-m", "my-model.Q8_0")
    run_llm("aliases", "set", "mine", "my-model.Q8_0")
    for flags in ((), ("--async",), ("--no-stream",)):
        assert run_llm("-m", "mine", "Hi", *SAYS_OK, *flags) == "OK\n"

    assert "Replaced" in run_llm("llamarunner", "add", tiny, "my-model.Q8_0", "--embedding")
    assert len(json.loads(run_llm("embed", "-m", "mine", "-c", "Hi"))) == 128
    assert "there are: my-model.Q8_0" in run_llm("llamarunner", "remove", "other", fails=True)
    run_llm("llamarunner", "remove", "llamarunner/my-model.Q8_0")
    assert listed(run_llm) == {}
    assert "llamarunner" not in run_llm("embed-models")


def test_logged_conversations_go_on(run_llm, register, tiny):
    run_llm("models", "options", "set", register(tiny), "grammar", 'root ::= "OK"')
    run_llm("-m", "m", "-s", "Be brief.", "Hi", "-o", "logit_bias", '{"5": 1}')
    assert run_llm("-c", "More") == "OK\n"
    assert run_llm("chat", "-c", stdin="Again\nexit\n").count("OK") == 1
    lengths = [row["input_tokens"] for row in json.loads(run_llm("logs", "-c", "--json"))]
    assert len(lengths) == 3
    assert lengths == sorted(set(lengths))


@posix_only("way to remove the folder of a loaded model")
def test_a_hub_model_is_fetched_once_and_again_if_the_cache_is_cleared(
    run_llm, hub, tiny, tmp_path
):
    hub.publish("owner/repo", {"m.Q4_0.gguf": tiny.read_bytes(), "m.Q8_0.gguf": b"other"})
    run_llm("llamarunner", "add", "owner/repo:Q4_0", *["--sandbox"] * IS_LINUX, *ONE_THREAD)
    hub.requests.clear()
    assert run_llm("-m", "repo:Q4_0", "Hi", *SAYS_OK) == "OK\n"
    assert hub.requests == []
    shutil.rmtree(tmp_path / "downloads")
    assert run_llm("-m", "repo:Q4_0", "Hi", *SAYS_OK) == "OK\n"
    assert hub.downloads == ["m.Q4_0.gguf"] * 2


def test_a_model_without_a_template_needs_one(run_llm, tmp_path):
    model = tiny_models.write_llama(tmp_path / "base.gguf", chat_template=None)
    assert "give one with --chat-template" in run_llm("llamarunner", "add", model, fails=True)
    (tmp_path / "t.jinja").write_text("{{ messages[-1].content }}", encoding="utf-16")
    run_llm("llamarunner", "add", model, "--chat-template", tmp_path / "t.jinja", *ONE_THREAD)
    assert llm.get_model("base").prompt("XYZ", max_tokens=1).usage().input == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gpt-4o"], "gpt-4o already stands for gpt-4o"),
        (["a b"], "cannot be a model's name"),
        (["-o", "nctx", "5"], "nctx: unknown key; did you mean"),
        (["-o", "n_ctx", "many"], "n_ctx: expected an integer"),
        (["--truncate"], "are for embedding models"),
        (["--projector", __file__], "test_llm_commands.py"),
    ],
)
def test_what_would_not_work_is_not_added(run_llm, tiny, arguments, message):
    assert message in run_llm("llamarunner", "add", tiny, *arguments, fails=True)
    assert listed(run_llm) == {}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (("top_p", "2"), "top_p: must be from 0 to 1"),
        (("n_threads", "0"), "n_threads: must be from 1"),
        (("stop", "x" * 2000), "stop"),
        (("logit_bias", "{oops"), "logit_bias"),
        (("logit_bias", "[1]"), "logit_bias"),
        (("samplers", "[1"), "samplers"),
        (("temprature", "1"), "temprature"),
    ],
)
def test_a_bad_option_is_refused_without_loading(run_llm, register, option, message):
    name = register("missing.gguf")
    assert message in run_llm("models", "options", "set", name, *option, fails=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_of_the_file_keeps_opening(run_llm, llm_folder, tiny, encoding):
    file = llm_folder / "llamarunner.json"
    file.write_text(SAMPLE, encoding=encoding, newline="\r\n")
    assert run_llm("llamarunner", "path") == f"{file}\n"
    assert "image/png" in llm.get_model("café").attachment_types
    assert llm.get_embedding_model("vectors").model_id == "llamarunner/vectors"
    run_llm("llamarunner", "add", tiny, "new")
    run_llm("llamarunner", "remove", "new")
    assert json.loads(file.read_text()) == json.loads(SAMPLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SAMPLE.replace("true\n", "true,\n"), "line 18, column 5: not valid JSON: a comma"),
        (SAMPLE.replace('"vectors"', '"café"'), "'café' is given twice"),
        (SAMPLE.replace('"pooling"', '"poling"'), "models.vectors.poling"),
        (SAMPLE.replace('"version": 1', '"version": 2'), "needs a newer llamarunner"),
        ("[]", "expected an object"),
    ],
    ids=range(5),
)
def test_a_damaged_file_is_explained_and_kept(run_llm, llm_folder, tiny, caplog, text, message):
    file = llm_folder / "llamarunner.json"
    file.write_text(text, encoding="utf-8")
    assert "gpt-4o" in run_llm("models")
    assert message in caplog.text
    for command in (["list"], ["add", tiny], ["remove", "vectors"]):
        assert message in run_llm("llamarunner", *command, fails=True)
    assert file.read_text(encoding="utf-8") == text


def test_the_real_program(register, tiny):
    finished = program("-m", register(tiny), "Hi", *SAYS_OK, "--usage")
    assert (finished.returncode, finished.stdout) == (0, "OK\n")
    assert finished.stderr.startswith("Token usage: ")


def test_a_bad_option_in_the_file_is_named_when_its_model_is_used(register, tiny):
    model = llm.get_model(register(tiny, options={"n_ctx": "n/a"}))
    with pytest.raises(llm.ModelError, match=r"options\.n_ctx: expected an integer, got 'n/a'"):
        model.prompt("Hi").text()


def test_a_failure_is_one_line_in_any_command(run_llm, register):
    name = register("missing.gguf", kind="embedding")
    error = run_llm("embed", "-m", name, "-c", "Hi", fails=True)
    assert error == "Error: no such file or folder: missing.gguf\n"


def test_listing_models_does_not_import_llamarunner(register, tiny):
    register(tiny)
    register(tiny, "vectors", kind="embedding")
    source = """
        import sys
        from llm.cli import cli

        for command in ("models --options", "embed-models", "llamarunner list"):
            cli(command.split(), standalone_mode=False)
        print([name for name in sys.modules if name.partition(".")[0] == "llamarunner"])
    """
    output = run_python(source).stdout
    assert (output.count("llamarunner/m "), output.count("llamarunner/vectors ")) == (2, 2)
    assert output.splitlines()[-1] == "[]"


@pytest.mark.parametrize(
    ("extra", "module"), [("kani", "llamarunner.integrations.kani"), ("llm", "llm_llamarunner")]
)
def test_a_missing_extra_says_how_to_install_it(extra, module):
    source = f"import sys; sys.modules['{extra}'] = None; import {module}"
    assert f"pip install '.[{extra}]'" in run_python(source).stderr.splitlines()[-1]


@pytest.mark.heavy
def test_real_models_in_the_real_program():
    def output(*arguments):
        finished = program(*arguments)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    greedy = ("-o", "temperature", "0", "-o", "max_tokens", "60")
    output("llamarunner", "add", SMOL, "smol", *ONE_THREAD)
    assert "Paris" in output("-m", "smol", "What is the capital of France?", *greedy)
    dog = json.loads(output("-m", "smol", "--schema", "name, age int", "Invent a dog", *greedy))
    assert {key: type(value) for key, value in dog.items()} == {"name": str, "age": int}
    output("-m", "smol", "-T", "llm_version", "-o", "tool_choice", "llm_version", "Which?", *greedy)
    [result] = json.loads(output("logs", "-n", "1", "--json"))[0]["tool_results"]
    assert result["output"] in output("--version")

    output("llamarunner", "add", "sentence-transformers/all-MiniLM-L6-v2", "mini", *ONE_THREAD)
    for key, text in {"money": "Interest rates rose.", "cat": "A cat sleeps."}.items():
        output("embed", "notes", key, "-m", "mini", "-c", text)
    assert json.loads(output("similar", "notes", "-c", "kitten", "-n", "1"))["id"] == "cat"
