import re
from pathlib import Path

import pytest

from llamarunner._errors import ModelError, OptionError
from llamarunner._models import resolve_model
from tests.models.helpers import python
from tests.support.platforms import HOME, posix_only, symlink

SHARDS = [f"m-Q8_0-0000{index}-of-00003.gguf" for index in (1, 2, 3)]


@pytest.fixture(autouse=True)
def touch(tmp_path, monkeypatch, hub):
    """Makes files in the working directory. No test here may ask the hub anything."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")

    def touch(*names):
        paths = [Path(name).absolute() for name in names]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        return paths[0]

    yield touch
    assert hub.requests == []


@pytest.mark.parametrize(
    "name",
    [
        "m.gguf",
        "模型/Željko model.GGUF",
        "owner/repo",
        "m[1].gguf",
        pytest.param("a:b.gguf", marks=posix_only("colons in names")),
        "mmproj.gguf",
    ],
)
def test_a_file_that_exists_is_the_model(touch, name):
    path = touch(name)
    assert resolve_model(name) == resolve_model(Path(name)) == path


def test_tilde_is_the_home_folder(touch, monkeypatch):
    path = touch("home/m.gguf")
    monkeypatch.setenv(HOME, str(path.parent))
    assert {resolve_model(name) for name in ("~/m.gguf", Path("~/m.gguf"), "~/*", "~")} == {path}


@pytest.mark.parametrize("name", [SHARDS[1], "*.gguf", "*00003.gguf", ".", ".:q8_0"])
def test_a_split_model_is_its_first_shard(touch, name):
    first = touch(*SHARDS)
    assert resolve_model(name) == first


def test_links_keep_their_names(touch):
    for index, name in enumerate(SHARDS):
        symlink(Path(name), touch(f"blobs/{index}"))
    assert resolve_model(SHARDS[0]).name == SHARDS[0]


@pytest.mark.parametrize("name", [SHARDS[0], "*.gguf", "."])
def test_a_missing_shard_is_named(touch, name):
    touch(*SHARDS[:2])
    with pytest.raises(ModelError, match=SHARDS[2]):
        resolve_model(name)


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("Q4_K_M", "m.q4_k_m.gguf"),
        ("q4_k", "m-Q4_K.gguf"),
        ("F16", "m-fp16.gguf"),
        ("BF16", "m-BF16.gguf"),
        ("Q6_K", "Q6_K/m.gguf"),
        ("*K_M*", "m.q4_k_m.gguf"),
        ("m.gguf", "Q6_K/m.gguf"),
    ],
)
def test_a_selector_picks_within_a_folder(touch, selector, expected):
    names = "m.q4_k_m", "m-Q4_K", "m-IQ4_K", "m-fp16", "m-BF16", "Q6_K/m", "mmproj-F16"
    touch(*(f"models/{name}.gguf" for name in names))
    assert resolve_model(f"models:{selector}") == Path("models", expected).absolute()


def test_companion_files_are_not_models(touch):
    model = touch("m.gguf", "mmproj-m.gguf", "m.MMPROJ-f16.gguf", "imatrix.gguf", "._m.gguf")
    assert resolve_model(".") == resolve_model("*.gguf") == model


@pytest.mark.parametrize("name", [".", "*.gguf", ".:*", ".:Q2_K"])
def test_ambiguity_and_no_match_list_the_choices(touch, name):
    touch("a.gguf", "b.gguf")
    with pytest.raises(ModelError, match=r"a\.gguf, b\.gguf$"):
        resolve_model(name)


@pytest.mark.parametrize(
    "name",
    [
        *("m.gguf", "./a/b", "../a/b", "/missing/model", "~/missing/model", "a/m.GGUF", "a/b/c"),
        *("models/typo", "models/typo:Q8_0", "models/a/m.gguf", "x" * 300, Path("owner/repo")),
    ],
)
def test_a_mistyped_path_is_no_such_file(touch, name):
    touch("models/m.gguf")
    with pytest.raises(ModelError, match=r"^no such file or folder: "):
        resolve_model(name)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("llama3", "a hub model is named owner/repo"),
        ("other*.gguf", "no GGUF file matches other*.gguf"),
        ("m.gguf:Q8_0", "applies only to a folder or repository"),
        ("notes", "has neither a GGUF model nor model.safetensors"),
        ("file:///m.gguf", "name a model by its path or as owner/repo"),
    ],
)
def test_other_mistakes_are_explained(touch, name, message):
    touch("m.gguf", "notes/a.txt")
    with pytest.raises(ModelError, match=re.escape(message)):
        resolve_model(name)


@pytest.mark.parametrize(
    "name",
    ["", "a\0b", pytest.param("\ud800.gguf", marks=posix_only("such limit on names")), None, 3],
)
def test_what_is_not_a_name_is_an_option_error(name):
    with pytest.raises(OptionError, match=r"^model: "):
        resolve_model(name)


def test_a_plain_path_imports_no_heavy_library(touch):
    code = "resolve_model(sys.argv[1]); print(*{'gguf', 'huggingface_hub'} & sys.modules.keys())"
    assert python(code, touch("m.gguf")).communicate() == ("\n", "")
