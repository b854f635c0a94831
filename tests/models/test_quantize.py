import os

import pytest

import llamarunner
from llamarunner._errors import ModelError, OptionError
from llamarunner._models import quantize
from tests.models.helpers import greedy_tokens, matrix_type, names_in, tensor_types
from tests.support import tiny_models
from tests.support.platforms import IS_WINDOWS, posix_only


@pytest.fixture
def source(tmp_path):
    return tiny_models.write_llama(tmp_path / "模型.gguf", head_dim=64)


@pytest.mark.parametrize(("type_name", "stored"), [("q8_0", "Q8_0"), ("Q4_K_M", "Q4_K")])
async def test_the_result_is_smaller_and_runs(source, tmp_path, capfd, type_name, stored):
    output = quantize(source, tmp_path / "Željko.gguf", type_name, threads=1)
    assert matrix_type(output) == stored
    assert output.stat().st_size < source.stat().st_size / 3
    assert names_in(tmp_path) == ["Željko.gguf", "模型.gguf"]
    assert capfd.readouterr() == ("", "")
    async with llamarunner.load(output) as runner:
        _, tokens = await greedy_tokens(runner, "hello", 4)
    assert len(tokens) == 4


def test_a_split_source_becomes_one_file(source, tmp_path):
    first = tiny_models.write_llama(tmp_path / "split/m.gguf", split_count=3)
    output = quantize(first, tmp_path / "out.gguf", "Q8_0")
    assert tensor_types(output).keys() == tensor_types(source).keys()
    with pytest.raises(OptionError, match="is the source"):
        quantize(first, first.with_name("m-00003-of-00003.gguf"), "Q8_0")


def test_requantizing_must_be_allowed(source, tmp_path):
    once = quantize(source, tmp_path / "once.gguf", "Q8_0")
    with pytest.raises(ModelError, match="requantiz"):
        quantize(once, tmp_path / "twice.gguf", "Q4_0")
    twice = quantize(once, tmp_path / "twice.gguf", "Q4_0", allow_requantize=True)
    assert matrix_type(twice) == "Q4_0"


@pytest.mark.parametrize("keep", [0, 100, 500_000])
def test_a_broken_source_keeps_the_old_destination(source, tmp_path, keep):
    source.write_bytes(source.read_bytes()[:keep])
    output = tmp_path / "out.gguf"
    output.write_bytes(b"GGUF before")
    with pytest.raises(ModelError):
        quantize(source, output, "Q8_0")
    assert output.read_bytes() == b"GGUF before"
    assert names_in(tmp_path) == [output.name, source.name]


def test_the_source_is_never_overwritten(source, tmp_path):
    (os.link if IS_WINDOWS else os.symlink)(source, tmp_path / "link.gguf")
    for destination in (source, tmp_path / "link.gguf"):
        with pytest.raises(OptionError, match="is the source"):
            quantize(source, destination, "Q8_0")


@posix_only("named pipes among its files")
def test_a_pipe_is_not_replaced(source, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OptionError, match="not a regular file"):
        quantize(source, tmp_path / "pipe", "Q8_0")


@pytest.mark.parametrize(
    "arguments",
    [
        {"type": "Q9"},
        {"type": 8},
        {"threads": 0},
        {"threads": 100_000},
        {"threads": True},
        {"allow_requantize": "no"},
        {"source": None},
        {"destination": ""},
    ],
)
def test_a_bad_argument_is_named(source, tmp_path, arguments):
    valid = {"source": source, "destination": tmp_path / "out.gguf", "type": "Q8_0"}
    with pytest.raises(OptionError, match=f"^{next(iter(arguments))}: "):
        quantize(**valid | arguments)


def test_the_source_must_be_a_file(tmp_path):
    with pytest.raises(ModelError, match="no such file"):
        quantize(tmp_path / "missing.gguf", tmp_path / "out.gguf", "Q8_0")
    with pytest.raises(ModelError, match="is a folder"):
        quantize(tmp_path, tmp_path / "out.gguf", "Q8_0")
