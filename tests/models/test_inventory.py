"""`llamarunner list` and `rm`."""

import json
import shutil

import pytest

from llamarunner._models import resolve_model, resolve_with_companions
from tests.models.checkpoints import write_checkpoint
from tests.support.platforms import symlink

FILES = {
    "m-Q4_K_M.gguf": b"four",
    "Q8_0/m-Q8_0-00001-of-00002.gguf": b"eight",
    "Q8_0/m-Q8_0-00002-of-00002.gguf": b"more",
    "mmproj-m-Q8_0.gguf": b"projector",
}
FOUR, EIGHT, _, PROJECTOR = (f"acme/m:{name}" for name in FILES)


@pytest.fixture
def listed(cli, hub):
    return lambda: {row.pop("name"): row for row in json.loads(cli("list", "--json").ok())}


@pytest.fixture
def rm(cli, hub):
    hub.publish("acme/m", FILES)
    resolve_model("acme/m:Q4_K_M")
    resolve_with_companions("acme/m:Q8_0")
    return lambda *names: cli("rm", *names)


def test_empty_caches_list_nothing(listed):
    assert listed() == {}


def test_downloads_are_listed_with_their_sizes(rm, listed, cli):
    assert listed() == {
        FOUR: {"kind": "model", "sizeBytes": 4},
        EIGHT: {"kind": "model", "sizeBytes": 9},
        PROJECTOR: {"kind": "projector", "sizeBytes": 9},
    }
    assert cli("list").ok().split()[-3:] == ["total", "22", "bytes"]


@pytest.mark.parametrize(
    ("name", "left"),
    [
        (FOUR, {EIGHT, PROJECTOR}),
        ("acme/m:q8_0", {FOUR, PROJECTOR}),
        ("acme/m:*Q8_0*", {FOUR}),
        ("acme/m", set()),
    ],
)
def test_only_what_is_named_goes(rm, listed, tmp_path, name, left):
    assert rm(name).ok().count("removed") == 3 - len(left)
    assert listed().keys() == left
    # Without links, the cache keeps its files in the snapshots.
    files = [
        *tmp_path.glob("downloads/*/blobs/*"),
        *tmp_path.glob("downloads/*/snapshots/**/*.gguf"),
    ]
    blobs = [path.stat().st_size for path in files if not path.is_symlink()]
    assert sum(blobs) == sum(row["sizeBytes"] for row in listed().values())


@pytest.mark.parametrize("name", ["acme/other", "acme", "acme/m:", "acme/m:Q2_K", "*", "..", ""])
def test_one_wrong_name_removes_nothing(rm, listed, name):
    rm(FOUR, name).error(1)
    assert len(listed()) == 3


def test_a_fork_with_the_same_files_stays_usable(rm, hub):
    hub.commits["fork/m"] = hub.commits["acme/m"]
    kept = resolve_model("fork/m:Q4_K_M")
    rm("acme/m").ok()
    assert kept.read_bytes() == b"four"


def test_conversions_and_their_sources_go_separately(rm, listed, hub, tmp_path):
    hub.publish("acme/tuned", write_checkpoint(tmp_path / "repo"))
    converted = resolve_model("acme/tuned")
    assert listed()["acme/tuned:Q8_0"] == {
        "kind": "conversion",
        "sizeBytes": converted.stat().st_size,
    }
    rm("acme/tuned:safetensors").ok()
    assert "acme/tuned:safetensors" not in listed()
    hub.outage = 503
    assert resolve_model("acme/tuned") == converted
    rm("acme/tuned").ok()
    assert not converted.exists()


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_folder_names_its_conversions_and_is_never_touched(rm, tmp_path, is_deleted):
    folder = write_checkpoint(tmp_path / "mine")
    converted = resolve_model(folder)
    if is_deleted:
        shutil.rmtree(folder)
    rm(folder).ok()
    assert (converted.exists(), (folder / "model.safetensors").exists()) == (False, not is_deleted)


@pytest.mark.parametrize("name", ["acme/m", FOUR])
@pytest.mark.parametrize("linked", ["entry", "blob"])
def test_only_the_link_to_a_users_file_goes(rm, listed, tmp_path, name, linked):
    (mine := tmp_path / "mine.gguf").write_bytes(b"my own")
    entry = resolve_model(FOUR)
    link = entry if linked == "entry" else entry.resolve()
    link.unlink()
    symlink(link, mine)
    rm(name).ok()
    assert (FOUR in listed(), link.is_symlink(), mine.read_bytes()) == (False, False, b"my own")


def test_a_users_folder_that_stands_for_a_commit_is_kept(rm, tmp_path):
    (mine := tmp_path / "mine").mkdir()
    (mine / "m-Q4_K_M.gguf").write_bytes(b"my own")
    symlink(resolve_model(FOUR).parent.with_name("local"), mine)
    rm(FOUR).ok()
    rm("acme/m").ok()
    assert (mine / "m-Q4_K_M.gguf").read_bytes() == b"my own"
