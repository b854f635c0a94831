"""Any safetensors file or list of file names soon ends in a result or a `ModelError`."""

import json
import random
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from llamarunner import ModelError
from llamarunner._models import _gguf_files, convert_model
from tests.models.checkpoints import edit_json, write_checkpoint
from tests.support.damage import mutated

SIZES = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
PIECES = [each.encode() for each in [*'[]{},:"09-.e', r"\ud800", "null", "F16"]]
SHAPES = [[], [0], [0, 8], [8, 0], [-8, -8], [1] * 70, [2**62] * 9000, [2**70, 0], [8], [320, 8]]
VALUES = {
    "dtype": ["F16", "BF16", "F64", "I8", "", None],
    "shape": SHAPES,
    "data_offsets": [[0, 0], [0, 4], [0, 256], [4, 0], [-1, 4], [0, 2**64], [0]],
}
WORDS = "- / . .gguf -00001-of-99999 -00002-of-00003 mmproj mtp Q4_K_M q8_ f16 imatrix [ ] * ? \n İ"


@contextmanager
def soon(seed):
    start = time.thread_time()
    try:
        with suppress(ModelError):
            yield
    except Exception as error:
        pytest.fail(f"seed {seed}: {error!r:.300}")
    assert time.thread_time() - start < 1, f"seed {seed}"


def split(data):
    length = int.from_bytes(data[:8], "little")
    return data[8 : 8 + length], data[8 + length :]


def joined(header, values):
    return len(header).to_bytes(8, "little") + header + values


def with_tables(data, **changes):
    header, values = split(data)
    entries = json.loads(header)
    for name in ("lm_head.weight", "model.embed_tokens.weight"):
        entries[name] |= changes
    return joined(json.dumps(entries).encode(), values)


def damaged(rng, data):
    header, values = split(data)
    match rng.randrange(5):
        case 0:
            return mutated(rng, data[:16], PIECES) + data[16:]
        case 1:
            return joined(header, mutated(rng, values, [b"\xff", b"\x7f", b"\x80"]))
        case 2:
            return joined(mutated(rng, header, PIECES), values)
        case 3:
            keys = rng.sample(sorted(VALUES), rng.randint(1, 2))
            return with_tables(data, **{key: rng.choice(VALUES[key]) for key in keys})
    entries = json.loads(header)
    key = rng.choice(sorted(VALUES))
    entries[rng.choice(sorted(entries))][key] = rng.choice(VALUES[key])
    return joined(json.dumps(entries).encode(), values)


@pytest.fixture
def folder(tmp_path):
    folder = write_checkpoint(tmp_path / "model", **SIZES)
    edit_json(folder / "config.json", tie_word_embeddings=True)  # so that two tables are compared
    return folder


@pytest.mark.parametrize(
    "changes",
    [
        {"shape": [], "data_offsets": [0, 4]},
        {"shape": [0, 8], "data_offsets": [0, 0]},
        {"shape": [8, 0], "data_offsets": [0, 0]},
        {"shape": [-8, -8], "data_offsets": [0, 256]},
        {"shape": [1] * 70, "data_offsets": [0, 4]},
        {"\ud800": 1},
    ],
)
def test_an_impossible_entry_is_refused(folder, tmp_path, changes):
    weights = folder / "model.safetensors"
    weights.write_bytes(with_tables(weights.read_bytes(), **changes))
    with pytest.raises(ModelError, match=r"model\.safetensors (has a shape|is malformed)"):
        convert_model(folder, tmp_path / "out.gguf")


@pytest.mark.parametrize("count", [150, pytest.param(10_000, marks=pytest.mark.heavy)])
def test_damaged_safetensors(folder, tmp_path, count):
    weights = folder / "model.safetensors"
    whole = weights.read_bytes()
    convert_model(folder, tmp_path / "out.gguf")
    for seed in range(count):
        weights.write_bytes(damaged(random.Random(seed), whole))
        with soon(seed):
            convert_model(folder, tmp_path / "out.gguf")


@pytest.mark.parametrize("count", [100, pytest.param(20_000, marks=pytest.mark.heavy)])
def test_odd_file_names(count):
    text = Path(__file__).with_name("listings.json").read_text()
    names = sorted({word for word in text.split('"') if word.endswith(".gguf")})
    pieces = [word.encode() for word in WORDS.split(" ")]
    assert names

    def changed(rng, name):
        return mutated(rng, name.encode(), pieces)[:255].decode(errors="replace")

    for seed in range(count):
        rng = random.Random(seed)
        files = [rng.choice([name, changed(rng, name)]) for name in rng.sample(names, 8)]
        selector = rng.choice([None, "Q8_0", changed(rng, "*q4*"), changed(rng, "f16")])
        with soon(seed):
            _gguf_files.unclaimed_projectors(files)
            for model in (_gguf_files.choose(files, selector, "here") or [])[:1]:
                _gguf_files.choose_projector(files, model)
                _gguf_files.choose_draft_head(files, model)
