import itertools
import re
import signal

import pytest
from filelock import FileLock

from llamarunner._errors import InvalidStateError, ModelError
from llamarunner._models import resolve_model
from tests.models.checkpoints import edit_json, write_checkpoint
from tests.models.helpers import matrix_type, names_in, python


@pytest.fixture
def folder(tmp_path, cache):
    return write_checkpoint(tmp_path / "my model")


def after_polls(count):
    polls = itertools.count()
    return lambda: next(polls) >= count


def test_version_1_entries_of_hub_models_still_open(hub, cache, folder):
    """The path is stored data: it is written out here and must not change."""
    commit = hub.publish("acme/tiny", folder)
    entry = cache / f"models/v1/hub/acme--tiny/{commit}-e1df9a76f7852f21/Q8_0.c1.gguf"
    entry.parent.mkdir(parents=True)
    entry.write_bytes(b"from an earlier release")
    assert resolve_model("acme/tiny") == entry
    assert hub.downloads == ["config.json"]


def test_version_1_layout_of_local_models(cache, folder):
    entry = resolve_model(f"{folder}:f16").relative_to(cache).as_posix()
    assert re.fullmatch(r"models/v1/local/my_model-[0-9a-f]{16}/[0-9a-f]{16}/F16\.c1\.gguf", entry)


def test_the_location_follows_the_environment(tmp_path, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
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
        "import os, signal, pathlib\n"
        "def die_once_writing():\n"
        "    if any(pathlib.Path(sys.argv[2]).rglob('*.gguf')):\n"
        "        os.kill(os.getpid(), signal.SIGKILL)\n"
        "resolve_model(sys.argv[1], cancelled=die_once_writing)"
    )
    process = python(code, folder, cache)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    entry = resolve_model(folder)
    assert matrix_type(entry) == "Q8_0"
    assert list(cache.rglob("*.gguf")) == [entry]


def test_a_cancelled_conversion_leaves_nothing(cache, folder):
    with pytest.raises(InvalidStateError, match="cancelled"):
        resolve_model(folder, cancelled=after_polls(8))
    [revision] = cache.glob("models/v1/local/*/*")
    assert set(names_in(revision)) <= {"Q8_0.c1.lock"}


def test_waiting_for_another_converter_can_be_cancelled(folder):
    entry = resolve_model(folder)
    entry.unlink()
    with FileLock(entry.with_suffix(".lock")), pytest.raises(InvalidStateError):
        resolve_model(folder, cancelled=after_polls(3))
    assert not entry.exists()


def test_an_unusable_cache_is_named(cache, folder):
    cache.write_text("a file")
    with pytest.raises(ModelError, match=f"Not a directory: {re.escape(str(cache))}"):
        resolve_model(folder)
