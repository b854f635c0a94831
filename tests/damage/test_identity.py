"""A state's cache is used only with the very weights and engine that made it."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gguf
import numpy as np
import pytest

from tests.support.platforms import IS_WINDOWS, SANDBOX, not_on_wine, posix_only
from tests.support.running import generate, starter
from tests.support.scores import assert_greedy, some_tokens
from tests.support.tiny_models import write_llama

PROMPT = some_tokens(30)
ROOT = Path(__file__).parents[2]


def fine_tuned(path):
    """The model's bytes, with `attn_v` changed wherever the fingerprint takes no sample."""
    data = np.fromfile(path, np.uint8)
    stride = len(data) // 256
    for tensor in gguf.GGUFReader(path).tensors:
        if "attn_v" in tensor.name:
            signs = tensor.data_offset + np.arange(3, tensor.n_bytes, 4)
            data[signs[signs % stride >= 4096]] ^= 0x80
    return data.tobytes()


@pytest.mark.parametrize("sandbox", [False, SANDBOX])
async def test_a_fine_tune_that_the_fingerprint_misses_computes_its_own_cache(tiny, sandbox):
    async with starter(tiny, sandbox=sandbox) as start:
        base, tuned = await start(), await start(fine_tuned(tiny))
        assert (await base.info()).fingerprint == (await tuned.info()).fingerprint
        loaded = await tuned.loadState(await base.saveState({"prompt": PROMPT}))
        assert (loaded.tokens, loaded.rebuilt) == (PROMPT, True)
        tokens = (await generate(tuned, PROMPT)).tokens
        assert tokens != (await generate(base, PROMPT)).tokens
        await assert_greedy(tuned, PROMPT, tokens)


async def test_every_shard_counts_to_its_last_byte(start, tmp_path):
    first = write_llama(tmp_path / "model.gguf", split_count=3)
    with (last := max(tmp_path.iterdir())).open("ab") as file:
        file.write(bytes(2**21))
    state = await (await start(first)).saveState({"prompt": PROMPT})
    last.write_bytes(last.read_bytes()[:-1] + b"\1")
    assert (await (await start(first)).loadState(state)).rebuilt


async def test_the_same_bytes_in_any_form_share_a_state(start, tiny, tmp_path):
    state = await (await start()).saveState({"prompt": PROMPT})
    copy = shutil.copy(tiny, tmp_path)
    runners = [
        await start(model, {"useMmap": maps})
        for model in (tiny.read_bytes(), copy)
        for maps in (True, False)
    ]
    if IS_WINDOWS:
        os.rename(copy, tmp_path / "old.gguf")  # an open file cannot be replaced
    write_llama(tmp_path / "other.gguf", seed=1).replace(copy)
    assert [(await each.loadState(state)).rebuilt for each in runners] == [False] * 4


async def test_a_file_that_was_overwritten_does_not_lend_its_identity(start, tiny, tmp_path):
    served = Path(shutil.copy(tiny, tmp_path))
    old = await start(served, {"useMmap": False})
    served.write_bytes(fine_tuned(tiny))
    state = await old.saveState({"prompt": PROMPT})
    other = await start(served, {"useMmap": False})
    assert (await (await start(served)).loadState(state)).rebuilt
    served.write_bytes(b"")
    assert (await other.loadState(state)).rebuilt


@pytest.mark.timeout(60)
@posix_only("sparse files by default")
async def test_only_states_wait_for_the_hash_and_they_can_be_cancelled(start, tiny, tmp_path):
    # Hashing a terabyte would take minutes.
    os.truncate(huge := shutil.copy(tiny, tmp_path), 2**40)
    runner = await start(huge, {"useMmap": False})
    saves = [asyncio.ensure_future(runner.saveState({"prompt": PROMPT})) for _ in range(8)]
    await asyncio.sleep(0.01)
    assert len((await generate(runner)).tokens) == 16
    assert len(await runner.tokenize("hello " * 20000)) > 20000
    assert [save.cancel() for save in saves] == [True] * 8
    await runner.loadDraftModel(tiny)  # its thread is free again


@not_on_wine("has no CMake")
def test_each_edit_of_an_engine_checkout_gives_another_identity(tmp_path):
    script = tmp_path / "name.cmake"
    script.write_text(
        f'include("{ROOT}/cmake/EngineSource.cmake")\nmessage("${{LLAMARUNNER_ENGINE_COMMIT}}")'
    )

    def identity(checkout, cache_source):
        for name, text in {"include/llama.h": "", "src/llama-kv-cache.cpp": cache_source}.items():
            (tmp_path / checkout / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / checkout / name).write_text(text)
        cmake = shutil.which("cmake", path=Path(sys.executable).parent) or "cmake"
        command = [cmake, f"-DLLAMARUNNER_LLAMA_CPP_DIR={tmp_path / checkout}", "-P", script]
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert identity("one", "a") == identity("two", "a") != identity("two", "b")
