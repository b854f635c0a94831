"""What is saved is private, replaces only its own kind, and leaves no drafts for long."""

import stat

import pytest

from llamarunner import OptionError, quantize
from llamarunner._host.files import writing
from llamarunner._models import convert_model
from tests.models.checkpoints import write_checkpoint
from tests.support.platforms import KILLED, is_private, posix_only
from tests.support.running import run_python


@pytest.mark.parametrize(("mode", "kept"), [(0o400, 0o400), (0o644, 0o600), (0o664, 0o600)])
@posix_only("modes")
async def test_a_replaced_state_is_private(start, tmp_path, mode, kept):
    (path := tmp_path / "state").touch()
    path.chmod(mode)
    await (await start()).saveStateFile({"prompt": "hello"}, path)
    assert stat.S_IMODE(path.stat().st_mode) == kept
    assert path.stat().st_size > 0


@posix_only("modes")
def test_a_replaced_model_keeps_its_mode(tiny, tmp_path):
    (path := tmp_path / "shared.gguf").touch()
    path.chmod(0o664)
    assert stat.S_IMODE(quantize(tiny, path, "Q8_0").stat().st_mode) == 0o664


async def test_a_state_is_private_and_replaces_only_a_state(start, tmp_path):
    runner, path, notes = await start(), tmp_path / "state", tmp_path / "notes.txt"
    for prompt in ("hello", "hello again"):
        await runner.saveStateFile({"prompt": prompt}, path)
        assert path.read_bytes() == await runner.saveState({"prompt": prompt})
        assert is_private(path)
    notes.write_text("mine")
    with pytest.raises(FileExistsError, match="another kind"):
        await runner.saveStateFile({"prompt": "hello"}, notes)
    assert notes.read_text() == "mine"


def test_a_model_replaces_only_a_gguf(tiny, tmp_path):
    folder = write_checkpoint(tmp_path / "model")
    (notes := folder / "README.md").write_text("mine")
    with pytest.raises(OptionError, match="is not a GGUF file"):
        convert_model(folder, notes)
    with pytest.raises(OptionError, match="is not a GGUF file"):
        quantize(tiny, notes, "Q8_0")
    assert notes.read_text() == "mine"


def test_a_users_folder_is_not_taken_for_a_draft(tmp_path):
    (mine := tmp_path / ".backup.partial-20270102" / "notes").mkdir(parents=True)
    with writing(tmp_path / "a") as draft:
        draft.touch()
    assert mine.exists()


async def test_drafts_of_killed_saves_are_removed_but_not_those_in_use(start, tiny, tmp_path):
    source = """
        import os, sys, llamarunner.sync
        os.fsync = lambda _: os.kill(os.getpid(), 9)
        llamarunner.sync.load(sys.argv[1]).saveStateFile({"prompt": "hello"}, sys.argv[2])
    """
    for name in ("a", "b"):
        assert run_python(source, tiny, tmp_path / name).returncode == KILLED
        assert len(list(tmp_path.iterdir())) == 1
    with writing(tmp_path / "c") as draft:
        draft.write_text("in use")
        await (await start()).saveStateFile({"prompt": "hello"}, tmp_path / "d")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c", "d"]
