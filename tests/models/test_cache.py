import itertools
import re
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from huggingface_hub import constants, hf_hub_download

from llamarunner._errors import InvalidStateError, ModelError
from llamarunner._models import _cache, resolve_model
from llamarunner._models._sources import Folder
from tests.models.checkpoints import edit_json, write_checkpoint, write_json
from tests.models.helpers import matrix_type, names_in, python, tensor_types
from tests.models.sentence_checkpoints import add_modules, pooling
from tests.support.platforms import HOME, KILLED


@pytest.fixture
def folder(tmp_path, cache):
    return write_checkpoint(tmp_path / "my model")


def after_polls(count):
    polls = itertools.count()
    return lambda: next(polls) >= count


def published_with_version_1_entry(hub, cache, folder):
    """The path is stored data: it is written out here and must not change."""
    commit = hub.publish("acme/tiny", folder)
    entry = cache / f"models/v1/hub/acme--tiny/{commit}-e1df9a76f7852f21/Q8_0.c1.gguf"
    entry.parent.mkdir(parents=True)
    entry.write_bytes(b"from an earlier release")
    return entry


def as_version_1(entry):
    return entry.rename(entry.with_name(entry.name.partition(".")[0] + ".c1.gguf"))


@pytest.mark.parametrize("is_tied", [False, True])
def test_version_1_entries_of_hub_models_still_open(hub, cache, tmp_path, is_tied):
    folder = write_checkpoint(tmp_path / "repo", tie_word_embeddings=is_tied, eos_token_id=2)
    entry = published_with_version_1_entry(hub, cache, folder)
    assert resolve_model("acme/tiny") == entry
    assert not any(Path(constants.HF_HUB_CACHE).rglob("*.safetensors"))
    hub.outage = 503
    assert resolve_model("acme/tiny") == entry


def test_a_version_1_entry_that_lost_its_head_is_replaced_if_it_can_be(hub, cache, folder):
    edit_json(folder / "config.json", tie_word_embeddings=True)
    earlier = published_with_version_1_entry(hub, cache, folder)
    hf_hub_download("acme/tiny", "config.json")
    hub.gated.add("acme/tiny")
    with pytest.warns(UserWarning, match="earlier conversion of acme/tiny.* gated"):
        assert resolve_model("acme/tiny") == earlier
    hub.gated.clear()
    entry = resolve_model("acme/tiny")
    assert "output.weight" in tensor_types(entry)
    hub.outage = 503
    shutil.rmtree(constants.HF_HUB_CACHE)
    assert resolve_model("acme/tiny") == entry


@pytest.mark.parametrize(
    ("file", "settings", "is_kept"),
    [
        ("generation_config", {"eos_token_id": [2], "temperature": 0.5, "do_sample": True}, True),
        ("generation_config", {"suppress_tokens": [7]}, False),
        ("special_tokens_map", {"eos_token": "<|im_end|>"}, True),
        ("special_tokens_map", {"eos_token": "<|stop|>"}, False),
        ("chat_template", {"chat_template": "A"}, False),
    ],
)
def test_version_1_is_converted_again_only_if_it_missed_a_setting(folder, file, settings, is_kept):
    write_json(folder / f"{file}.json", settings)
    earlier = as_version_1(resolve_model(folder))
    assert (resolve_model(folder) == earlier) == is_kept


def as_version_2(entry):
    return entry.rename(entry.with_name(entry.name.replace(".c3-", ".c2-")))


@pytest.mark.parametrize(
    ("change", "is_kept"),
    [
        (lambda at: write_json(at / "generation_config.json", {"suppress_tokens": [7]}), True),
        (lambda at: write_json(at / "generation_config.json", {"max_new_tokens": 7}), False),
        (lambda at: add_modules(at, pooling("max"), similarity_fn_name="cosine"), True),
        (lambda at: add_modules(at, pooling("max"), similarity_fn_name="dot"), False),
    ],
)
def test_version_2_is_converted_again_only_if_it_missed_a_setting(folder, change, is_kept):
    change(folder)
    earlier = as_version_2(resolve_model(folder))
    assert (resolve_model(folder) == earlier) == is_kept


def test_an_embedder_is_converted_again_for_each_of_its_files(folder):
    earlier = as_version_1(resolve_model(add_modules(folder, pooling("lasttoken"))))
    second = resolve_model(folder)
    write_json(folder / "config_sentence_transformers.json", {"truncate_dim": 8})
    assert len({earlier, second, resolve_model(folder)}) == 3


@pytest.mark.usefixtures("without_extra")
def test_a_version_1_entry_outlives_the_extra_but_not_a_refusal(folder):
    def earlier_entry(**generation):
        write_json(folder / "generation_config.json", generation)
        source = Folder(folder)
        entry = _cache.entry_path(source.key, source.revision([]), "Q8_0", "")
        entry.parent.mkdir(parents=True)
        entry.touch()
        return as_version_1(entry)

    edit_json(folder / "config.json", quantization_config={"bits": 4})
    earlier = earlier_entry(do_sample=False)
    with pytest.warns(UserWarning, match="needs the convert extra"):
        assert resolve_model(folder) == earlier
    earlier_entry(num_beams=4)
    with pytest.raises(ModelError, match="num_beams"):
        resolve_model(folder)


def test_the_layout_of_local_models(cache, folder):
    entry = resolve_model(f"{folder}:f16").relative_to(cache).as_posix()
    assert re.sub("[0-9a-f]{16}", "#", entry) == "models/v1/local/my_model-#/#/F16.c3-#.gguf"


def test_the_location_follows_the_environment(tmp_path, folder, monkeypatch):
    monkeypatch.setenv(HOME, str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    monkeypatch.setenv("LLAMARUNNER_CACHE", "~/own")
    assert resolve_model(folder).is_relative_to(tmp_path / "home/own/models")
    monkeypatch.setenv("LLAMARUNNER_CACHE", "")
    assert resolve_model(folder).is_relative_to(tmp_path / "xdg/llamarunner/models")
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert resolve_model(folder).is_relative_to(tmp_path / "home/.cache/llamarunner/models")


def test_a_folder_is_converted_again_only_when_its_inputs_change(folder):
    first = resolve_model(folder)
    written = first.stat().st_mtime_ns
    (folder / "README.md").write_text("notes")
    assert resolve_model(folder).stat().st_mtime_ns == written
    write_checkpoint(folder, seed=1)
    retrained = resolve_model(folder)
    edit_json(folder / "tokenizer_config.json", chat_template="{{ messages }}")
    assert len({path.read_bytes() for path in (first, retrained, resolve_model(folder))}) == 3


def test_concurrent_processes_share_one_conversion(folder):
    code = "path = resolve_model(sys.argv[1]); print(path.stat().st_mtime_ns)"
    outputs = {process.communicate() for process in [python(code, folder) for _ in range(3)]}
    assert outputs == {(f"{resolve_model(folder).stat().st_mtime_ns}\n", "")}


def test_a_killed_conversion_is_cleaned_up_and_redone(cache, folder):
    code = (
        "import os, pathlib\n"
        "def die_once_writing():\n"
        "    if any(pathlib.Path(sys.argv[2]).rglob('*.gguf')):\n"
        "        os.kill(os.getpid(), 9)\n"
        "resolve_model(sys.argv[1], cancelled=die_once_writing)"
    )
    process = python(code, folder, cache)
    process.communicate()
    assert process.returncode == KILLED
    entry = resolve_model(folder)
    assert matrix_type(entry) == "Q8_0"
    assert list(cache.rglob("*.gguf")) == [entry]


def test_a_cancelled_conversion_leaves_nothing(cache, folder):
    with pytest.raises(InvalidStateError, match="cancelled"):
        resolve_model(folder, cancelled=after_polls(8))
    [revision] = cache.glob("models/v1/local/*/*")
    assert [name for name in names_in(revision) if not name.endswith(".lock")] == []


def test_waiting_for_another_converter_can_be_cancelled(folder):
    entry = resolve_model(folder)
    entry.unlink()
    with FileLock(entry.with_suffix(".lock")), pytest.raises(InvalidStateError):
        resolve_model(folder, cancelled=after_polls(3))
    assert not entry.exists()


def test_an_unusable_cache_is_named(cache, folder):
    cache.write_text("a file")
    with pytest.raises(ModelError, match=f"(Not a directory|exists): {re.escape(str(cache))}"):
        resolve_model(folder)
