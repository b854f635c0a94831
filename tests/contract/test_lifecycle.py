"""Loading from every kind of source, replacing the model, and closing."""

import gzip
import io
import mmap
import os
import shutil
import tempfile

import anyio
import numpy as np
import pytest

from llamarunner import InvalidStateError, LlamaError, LlamaRunner, ModelError, OptionError, load
from tests.contract.test_concurrency import ENDLESS
from tests.support import tiny_models
from tests.support.platforms import HOME, IS_WINE
from tests.support.running import generate


async def test_every_form_of_source_gives_the_same_model(runner, tiny, tmp_path):
    expected = (await generate(runner)).tokens, (await runner.info()).fingerprint
    data = tiny.read_bytes()
    (tmp_path / "m.gz").write_bytes(gzip.compress(data, 1))
    with (
        tiny.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
        gzip.open(tmp_path / "m.gz") as zipped,
        tempfile.NamedTemporaryFile() as just_written,
    ):
        just_written.write(data)
        buffers = [data, bytearray(data), memoryview(data), mapped, np.frombuffer(data, np.uint8)]
        files = [file, file.fileno(), io.BytesIO(data), zipped, just_written]
        for source in (*buffers, *files, tiny, str(tiny)):
            await runner.initialize({"context": {"nThreads": 1}}, source)
            assert ((await generate(runner)).tokens, (await runner.info()).fingerprint) == expected
        assert os.lseek(file.fileno(), 0, os.SEEK_CUR) == 0


@pytest.mark.parametrize("offset", [64, 7])
async def test_model_inside_a_larger_file(start, tiny, tmp_path, offset):
    (tmp_path / "bundle").write_bytes(bytes(offset) + tiny.read_bytes())
    with (tmp_path / "bundle").open("rb") as file:
        file.seek(offset)
        runner = await start(file)
        assert file.read(4) == b"GGUF"
    assert (await generate(runner)).tokens == (await generate(await start())).tokens


async def test_caller_may_overwrite_its_bytes(start, tiny):
    data = bytearray(tiny.read_bytes())
    runner = await start(data)
    data.clear()
    assert (await generate(runner)).tokens == (await generate(await start())).tokens


async def test_split_model_by_path(start, tmp_path):
    first = tiny_models.write_llama(tmp_path / "split.gguf", split_count=3)
    assert (await generate(await start(first))).tokens == (await generate(await start())).tokens
    with pytest.raises(ModelError, match="one part of a split model"):
        await start(first.read_bytes())
    next(tmp_path.glob("*00003-of*")).rename(tmp_path / "elsewhere")
    with pytest.raises(ModelError, match=r"00003-of-00003.*No such file"):
        await start(first)


async def test_odd_paths(start, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv(HOME, str(tmp_path))
    (tmp_path / "模型").mkdir()
    for name in (
        "模型/Željko model.GGUF",
        "m.gguf",
        "é.gguf" if IS_WINE else "not-unicode-\udce9.gguf",
    ):
        shutil.copy(tiny, tmp_path / name)
        assert (await (await start(f"~/{name}")).info()).architecture == "llama"


async def test_broken_model_says_what_it_is_and_the_old_one_stays(runner, tiny, tmp_path):
    data = tiny.read_bytes()
    expected = (await generate(runner)).tokens
    for content, message in (
        (b"", "is empty"),
        (data[:100], "is truncated"),
        (data[: len(data) // 2], "is truncated"),
        (b"\n<!DOCTYPE html><html>", "HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:1", "Git LFS pointer"),
        ((60).to_bytes(8, "little") + b'{"a":{"dtype":"F32"}}', "safetensors"),
    ):
        (tmp_path / "broken.gguf").write_bytes(content)
        with pytest.raises(ModelError, match=f"broken.gguf .*{message}"):
            await runner.initialize({}, tmp_path / "broken.gguf")
        with pytest.raises(ModelError, match=message):
            await runner.initialize({}, content)
    assert (await generate(runner)).tokens == expected


async def test_things_that_are_no_source(runner, tiny, tmp_path):
    with tiny.open() as text:
        for source in (None, 1.5, True, text):
            with pytest.raises(OptionError, match="model: "):
                await runner.initialize({}, source)
    for source, message in (
        (tmp_path / "absent", "No such file"),
        (tmp_path, "is a folder"),
        (os.devnull, "is a device"),
        (100_000, "Bad file descriptor|[Ii]nvalid handle|handle is invalid"),
        (text, None),
    ):
        with pytest.raises(LlamaError, match=message):
            await runner.initialize({}, source)


async def test_second_initialize_replaces_the_model_but_not_under_a_stream(runner, tmp_path):
    other = tiny_models.write_llama(tmp_path / "other.gguf", seed=1)
    before = (await generate(runner)).tokens
    async with runner.createGenerationStream(ENDLESS):
        with pytest.raises(InvalidStateError, match="stream is live"):
            await runner.initialize({}, other)
    await runner.initialize({"context": {"nThreads": 1}}, other)
    assert (await generate(runner)).tokens != before


async def test_loading_can_be_cancelled(runner, smol):
    expected = (await generate(runner)).tokens
    with anyio.move_on_after(0.02) as scope:
        await runner.initialize({"useMmap": False}, smol)
    assert scope.cancelled_caught
    assert (await generate(runner)).tokens == expected


async def test_calls_need_an_open_runner_with_a_model(runner_arguments, tiny):
    async with LlamaRunner(**runner_arguments) as runner:
        with pytest.raises(InvalidStateError, match="call initialize"):
            await runner.info()
        await runner.initialize({"context": {"nThreads": 1}}, tiny)
        streams = [runner.createGenerationStream(ENDLESS) for _ in range(2)]
    for stream in streams:
        with pytest.raises(InvalidStateError, match="closed"):
            await stream.text()
    with pytest.raises(InvalidStateError, match="closed"):
        await runner.initialize({}, tiny)
    await runner.aclose()


async def test_load_tunes_what_the_caller_leaves_out(runner_arguments, tiny):
    options = {"context": {"n_seq_max": 3, "n_threads": 1}}
    async with load(tiny, options, **runner_arguments) as runner:
        context = (await runner.info()).context
    assert (context.nCtx, context.nSeqMax) == (512, 3)
    assert (context.flashAttn, context.speculation) == (True, True)
    runner = await load(tiny.read_bytes(), options, **runner_arguments)
    assert len((await generate(runner)).tokens) == 16
    await runner.aclose()
