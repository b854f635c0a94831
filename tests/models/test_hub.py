import shutil
import time

import pytest
from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

import llamarunner
from llamarunner._errors import InvalidStateError, ModelError, OptionError
from llamarunner._models import resolve_model, resolve_with_companions
from tests.models.checkpoints import write_checkpoint
from tests.models.helpers import greedy_tokens, matrix_type, python
from tests.support import tiny_models

REPO = "acme/tiny"
FILES = {
    "README.md": b"",
    "tiny-Q4_K_M.gguf": b"four",
    "tiny-Q8_0.gguf": b"eight",
    "mmproj-tiny-Q8_0.gguf": b"projector",
}


@pytest.fixture(params=["offline mode", "refused", "outage"])
def disconnect(request, hub, monkeypatch):
    """A function that puts the hub out of reach, in each of three ways."""
    return {
        "offline mode": lambda: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True),
        "refused": hub.stop,
        "outage": lambda: setattr(hub, "outage", 503),
    }[request.param]


@pytest.mark.parametrize(
    "name",
    [
        f"{REPO}:Q8_0",
        f"{REPO}:q8_0",
        f"{REPO}:*q8*.gguf",
        f"{REPO}/tiny-Q8_0.gguf",
        f"{REPO}/*Q8_0.gguf",
        f"hf.co/{REPO}:Q8_0",
        f"https://huggingface.co/{REPO}/resolve/main/tiny-Q8_0.gguf?download=true",
    ],
)
def test_only_the_named_file_is_downloaded_and_only_once(hub, name):
    hub.publish(REPO, FILES)
    path = resolve_model(name)
    assert path.read_bytes() == b"eight"
    assert resolve_model(name) == path
    assert hub.downloads == ["tiny-Q8_0.gguf"]


def test_the_cache_is_shared_with_other_hub_clients(hub):
    hub.publish(REPO, FILES)
    assert str(resolve_model(f"{REPO}:Q8_0")) == try_to_load_from_cache(REPO, "tiny-Q8_0.gguf")
    theirs = hf_hub_download(REPO, "tiny-Q4_K_M.gguf")
    hub.stop()
    assert str(resolve_model(f"{REPO}:Q4_K_M")) == theirs


async def test_a_split_model_is_fetched_whole_and_runs(hub, tmp_path):
    shards = tiny_models.write_llama(tmp_path / "repo/tiny.gguf", split_count=3).parent
    (shards / "imatrix.gguf").touch()
    hub.publish(REPO, shards)
    outputs = []
    for model in (REPO, tiny_models.write_llama(tmp_path / "whole.gguf")):
        async with llamarunner.load(model) as runner:
            outputs.append(await greedy_tokens(runner, "hello", 8))
    assert outputs[0] == outputs[1]
    assert hub.downloads == [f"tiny-0000{index}-of-00003.gguf" for index in (1, 2, 3)]


@pytest.mark.parametrize("name", [f"{REPO}:*.gguf", f"{REPO}:Q2_K", f"{REPO}/other.gguf"])
def test_ambiguity_and_no_match_list_the_choices(hub, name):
    hub.publish(REPO, FILES)
    with pytest.raises(ModelError, match=r" tiny-Q4_K_M\.gguf, tiny-Q8_0\.gguf$"):
        resolve_model(name)
    assert hub.downloads == []


def test_a_new_commit_is_picked_up(hub):
    hub.publish(REPO, {"m.gguf": b"old"})
    resolve_model(REPO)
    hub.publish(REPO, {"m.gguf": b"new"})
    assert resolve_model(REPO).read_bytes() == b"new"
    hub.stop()
    assert resolve_model(REPO).read_bytes() == b"new"


@pytest.mark.parametrize("status", [401, 503])
@pytest.mark.parametrize("refused", ["m.gguf", "mmproj-m.gguf"])
def test_a_new_commit_that_cannot_be_had_leaves_the_cached_one(hub, monkeypatch, status, refused):
    monkeypatch.setattr(time, "sleep", lambda _: None)  # between the hub library's tries
    hub.publish(REPO, {"m.gguf": b"old", "mmproj-m.gguf": b"old eyes"})
    old = resolve_with_companions(REPO)
    hub.publish(REPO, {"m.gguf": b"new", "mmproj-m.gguf": b"new eyes"})
    hub.refused[refused] = status
    with pytest.warns(UserWarning, match=f"using an earlier commit of {REPO}"):
        assert resolve_with_companions(REPO) == old
    hub.refused.clear()
    assert resolve_with_companions(REPO).projector.read_bytes() == b"new eyes"


@pytest.mark.parametrize("refused", ["config.json", "tokenizer_config.json", "model.safetensors"])
def test_a_new_commit_that_cannot_be_had_leaves_the_conversion(hub, tmp_path, refused):
    hub.publish(REPO, write_checkpoint(tmp_path / "repo"))
    old = resolve_model(REPO)
    hub.publish(REPO, write_checkpoint(tmp_path / "repo", seed=1))
    hub.refused[refused] = 401
    for _ in ("with its source", "without"):
        with pytest.warns(UserWarning, match="using an earlier commit"):
            assert resolve_model(REPO) == old
        shutil.rmtree(tmp_path / "downloads", ignore_errors=True)


def test_shards_come_from_one_commit_even_if_the_branch_moves(hub):
    names = ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"]
    hub.publish(REPO, dict.fromkeys(names, b"old"))
    hub.after_listing = lambda: hub.publish(REPO, dict.fromkeys(names, b"new"))
    first = resolve_model(REPO)
    assert [first.with_name(name).read_bytes() for name in names] == [b"old", b"old"]


def test_cached_models_resolve_without_the_hub(hub, disconnect):
    hub.publish(REPO, FILES)
    older = resolve_model(f"{REPO}:Q8_0")
    hub.publish(REPO, FILES)
    newer = resolve_model(f"{REPO}:Q4_K_M")
    disconnect()
    assert (resolve_model(f"{REPO}:Q8_0"), resolve_model(f"{REPO}:Q4_K_M")) == (older, newer)
    with pytest.raises(ModelError, match=r"(OFFLINE|refused|503).*cached: tiny-Q4_K_M\.gguf, tiny"):
        resolve_model(f"{REPO}:Q2_K")


def test_safetensors_are_converted_once_and_outlive_their_source(hub, disconnect, tmp_path):
    hub.publish(REPO, write_checkpoint(tmp_path / "repo", shards=2))
    path = resolve_model(REPO)
    written = path.stat().st_mtime_ns
    assert resolve_model(f"{REPO}:q8_0") == path
    disconnect()
    assert resolve_model(REPO) == path
    assert matrix_type(resolve_model(f"{REPO}:F16")) == "F16"
    shutil.rmtree(constants.HF_HUB_CACHE)
    assert resolve_model(REPO) == path
    assert path.stat().st_mtime_ns == written


def test_a_new_commit_is_converted_again(hub, tmp_path):
    hub.publish(REPO, write_checkpoint(tmp_path / "repo"))
    before = resolve_model(REPO).read_bytes()
    hub.publish(REPO, write_checkpoint(tmp_path / "repo", seed=1))
    assert resolve_model(REPO).read_bytes() != before


def test_a_conversion_of_a_partial_download_is_not_kept_for_the_whole(hub, tmp_path):
    hub.publish(REPO, write_checkpoint(tmp_path / "repo", eos_token_id=2))
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        hf_hub_download(REPO, name)
    hub.outage = 503
    assert b"chat_template" not in resolve_model(REPO).read_bytes()
    hub.outage = None
    assert b"chat_template" in resolve_model(REPO).read_bytes()


def test_a_published_gguf_is_preferred_to_converting(hub, tmp_path):
    folder = write_checkpoint(tmp_path / "repo")
    (folder / "tiny-Q4_0.gguf").write_bytes(b"published")
    hub.publish(REPO, folder)
    assert resolve_model(REPO).read_bytes() == b"published"
    assert matrix_type(resolve_model(f"{REPO}:F16")) == "F16"


@pytest.mark.parametrize(
    ("config", "suffix", "error", "message"),
    [
        ({"model_type": "qwen2"}, "", ModelError, "use a GGUF"),
        ({"rope_scaling": {"type": "yarn"}}, "", ModelError, "use a GGUF"),
        ({}, ":Q9", OptionError, "unknown type 'Q9'; choose from .*Q4_K_M"),
        ({}, ":*.gguf", ModelError, "to convert its safetensors, name a type"),
    ],
)
@pytest.mark.usefixtures("without_extra")
def test_refusals_come_before_the_weights(hub, tmp_path, config, suffix, error, message):
    hub.publish(REPO, write_checkpoint(tmp_path / "repo", **config))
    with pytest.raises(error, match=message):
        resolve_model(REPO + suffix)
    assert "model.safetensors" not in hub.downloads


def test_a_private_repository_needs_its_token(hub, monkeypatch):
    hub.publish(REPO, {"m.gguf": b"secret"})
    hub.private[REPO] = "made-up-token"
    with pytest.raises(ModelError, match=r"no such path or hub repository.*HF_TOKEN"):
        resolve_model(REPO)
    monkeypatch.setenv("HF_TOKEN", "made-up-token")
    assert resolve_model(REPO).read_bytes() == b"secret"


def test_a_gated_repository_says_what_to_do(hub):
    hub.publish(REPO, {"m.gguf": b""})
    hub.gated.add(REPO)
    with pytest.raises(ModelError, match=r"^cannot get acme/tiny: it is gated; accept its terms"):
        resolve_model(REPO)


def test_a_cancelled_download_leaves_no_model(hub):
    hub.publish(REPO, {"m.gguf": b"weights"})
    with pytest.raises(InvalidStateError, match="cancelled"):
        resolve_model(REPO, cancelled=lambda: bool(hub.downloads))
    assert try_to_load_from_cache(REPO, "m.gguf") is None
    assert resolve_model(REPO).read_bytes() == b"weights"


@pytest.mark.parametrize("progress", [False, True])
def test_nothing_is_printed_unless_progress_is_asked_for(hub, tmp_path, monkeypatch, progress):
    monkeypatch.setenv("HF_HUB_DISABLE_PROGRESS_BARS", "0")
    monkeypatch.setenv("TQDM_POSITION", "-1")  # The hub's way to get bars without a terminal.
    hub.publish(REPO, write_checkpoint(tmp_path / "repo"))
    output, errors = python(f"resolve_model('{REPO}', progress={progress})").communicate()
    assert output == ""
    if progress:
        assert "100%|" in errors
        assert "Converting to GGUF" in errors
    else:
        assert errors == ""
