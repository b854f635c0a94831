"""Each model and context option, seen from outside where it can be."""

import logging
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from llamarunner import ContextOverflowError, LlamaRunner, ModelError, OptionError
from llamarunner._host.cpus import default_thread_count
from tests.support import tiny_models
from tests.support.platforms import linux_only
from tests.support.running import generate, run_python

PROMPT = {"prompt": "the quick brown fox jumps over the lazy dog"}
BITS = {"f32": 32, "f16": 16, "q8_0": 8.5, "q5_1": 6, "q5_0": 5.5, "q4_1": 5, "q4_0": 4.5}
on_linux = linux_only("/proc and affinity")


async def context_of(runner):
    return (await runner.info()).context


async def test_initialize_keeps_the_idl_defaults(tiny):
    async with LlamaRunner() as runner:
        await runner.initialize({}, tiny)
        context = dict(await context_of(runner))
    del context["kvCacheBytes"]
    threads = default_thread_count()
    assert context == {
        **{"nCtx": 2048, "nCtxTotal": 2048, "nBatch": 2048, "nUbatch": 512, "nSeqMax": 1},
        **{"nThreads": threads, "nThreadsBatch": threads, "flashAttn": False},
        **{"offloadKqv": True, "opOffload": True, "speculation": False, "swaFull": True},
        **{"maxDraftTokens": 23, "minDraftTokens": 0, "minDraftProbability": 0},
    }


@pytest.mark.parametrize("dtype", BITS)
@pytest.mark.parametrize("key", ["kCacheDtype", "vCacheDtype"])
async def test_cache_dtype_sets_the_size_and_keeps_the_logits_close(start, key, dtype):
    exact = {"flashAttn": True, "ownKernels": False, "kCacheDtype": "f32", "vCacheDtype": "f32"}
    reference, runner = await start(**exact), await start(**exact | {key: dtype})
    share = (await context_of(runner)).kvCacheBytes / (await context_of(reference)).kvCacheBytes
    assert share == (32 + BITS[dtype]) / 64
    expected, logits = await reference.evaluate(PROMPT), await runner.evaluate(PROMPT)
    assert np.corrcoef(expected, logits)[0, 1] > 0.97
    # The fused kernel reads an f32 cache as f16.
    assert np.array_equal(expected, logits) == (dtype in ("f32", "f16"))


async def test_quantized_caches_that_cannot_work_are_refused(start, tmp_path):
    with pytest.raises(OptionError, match=r"vCacheDtype.*flashAttn"):
        await start(vCacheDtype="q8_0", flashAttn=False)
    odd = tiny_models.write_llama(tmp_path / "m.gguf", head_dim=48)
    for context in ({"kCacheDtype": "q8_0"}, {"vCacheDtype": "q4_0", "flashAttn": True}):
        with pytest.raises(OptionError, match="head size"):
            await start(odd, **context)


async def test_flash_attention_is_another_kernel_with_the_same_result(start):
    plain, fused = await start(flashAttn=False), await start(flashAttn=True)
    assert ((await context_of(plain)).flashAttn, (await context_of(fused)).flashAttn) == (
        False,
        True,
    )
    assert 0 < abs(await plain.evaluate(PROMPT) - await fused.evaluate(PROMPT)).max() < 0.2


async def test_sizes_reach_the_engine(start):
    runner = await start(
        nCtx=256, nSeqMax=3, nBatch=40, nUbatch=10, offloadKqv=False, opOffload=False
    )
    context = await context_of(runner)
    assert (context.nCtx, context.nCtxTotal, context.nSeqMax) == (256, 768, 3)
    assert (context.offloadKqv, context.opOffload) == (False, False)
    await generate(runner, [50] * 95, 0)
    assert (await runner.metrics()).steps == 10
    assert (await context_of(await start(nCtx=0))).nCtx == 512
    assert (await context_of(await start(nCtx=0, nCtxAutoMax=100))).nCtx == 100


async def test_small_sliding_window_cache_saves_memory(start, sliding):
    full, small = [
        await start(sliding, nCtx=4096, nUbatch=32, swaFull=each) for each in (True, False)
    ]
    assert (await context_of(small)).kvCacheBytes < (await context_of(full)).kvCacheBytes
    assert (await generate(small, budget=60)).tokens == (await generate(full, budget=60)).tokens


async def test_learned_positions_bound_the_context(start, tmp_path):
    runner = await start(tiny_models.write_gpt2(tmp_path / "m.gguf"))
    result = await generate(runner, budget=-1)
    assert (len(result.prompt_tokens + result.tokens), result.last.finishReason) == (64, "context")
    with pytest.raises(ContextOverflowError, match="64"):
        await runner.embed({"inputs": [[50] * 65]})


@on_linux
@pytest.mark.parametrize("use_mmap", [True, False])
async def test_use_mmap(start, tiny, tmp_path, use_mmap):
    path = shutil.copy(tiny, tmp_path / "mapped.gguf")
    with open(path, "rb") as file:
        await start(file, {"useMmap": use_mmap}, ownKernels=False)
    assert (str(path) in Path("/proc/self/maps").read_text()) == use_mmap


@on_linux
@pytest.mark.parametrize("use_mmap", [True, False])
async def test_use_mlock(start, tiny, use_mmap):
    import resource

    def locked():
        return int(re.search(r"VmLck:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024

    if 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] < 2 * tiny.stat().st_size:
        pytest.skip("the memlock limit is too low")
    before = locked()
    await start(options={"useMmap": use_mmap})
    assert locked() == before
    await start(options={"useMmap": use_mmap, "useMlock": True})
    assert locked() - before > 0.9 * tiny.stat().st_size


async def test_check_tensors(start, tmp_path):
    poisoned = tiny_models.write_llama(tmp_path / "m.gguf", poison=True)
    with pytest.raises(ModelError, match="invalid data"):
        await start(poisoned, {"checkTensors": True})
    with pytest.raises(ModelError, match="NaN"):
        await generate(await start(poisoned))


@on_linux
async def test_thread_counts(start):
    def threads():
        new = set(Path("/proc/self/task").iterdir()) - before
        return [(task / "comm").read_text() for task in new].count("llamarunner\n")

    before = set(Path("/proc/self/task").iterdir())  # an earlier test's may still be ending
    runner = await start(nThreads=2, nThreadsBatch=3)
    await generate(runner, [50], 1)
    assert threads() == 2
    await generate(runner, [51] * 8, 0)
    assert threads() == 3


@on_linux
def test_default_threads_follow_affinity(tiny):
    script = """
        import asyncio, os, sys, llamarunner
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        async def main():
            async with llamarunner.load(sys.argv[1]) as runner:
                print((await runner.info()).context.nThreads)
        asyncio.run(main())
    """
    assert run_python(script, tiny).stdout == "1\n"


@pytest.mark.parametrize(
    "context",
    [
        {"nBatch": 0},
        {"nSeqMax": 300},
        {"nThreads": 100_000},
        {"nThreads": 0},
        {"nCtx": 2**24, "nSeqMax": 256},
    ],
)
async def test_impossible_settings_are_refused(start, context):
    with pytest.raises(OptionError, match="context"):
        await start(**context)


async def test_cache_larger_than_the_machine_is_refused(start, smol):
    with pytest.raises(OptionError, match="KV cache would need"):
        await start(smol, nCtx=2**24, nSeqMax=4)


@pytest.mark.parametrize("context", [{"nCtx": 1}, {"nCtx": 2, "nSeqMax": 256, "nBatch": 1}])
async def test_tiny_settings_work(start, context):
    result = await generate(await start(**context), [50])
    assert (len(result.tokens), result.last.finishReason) == (context["nCtx"] - 1, "context")


async def test_engine_log_goes_to_logging(start, caplog):
    with caplog.at_level(logging.DEBUG, "llamarunner.engine"):
        await start()
    assert any("n_ctx" in record.getMessage() for record in caplog.records)
