"""Replacing a model, failing to load one and dropping a runner lose nothing and block nobody."""

import asyncio
import gc
import os
import time

import numpy as np
import psutil
import pytest

from llamarunner import InvalidStateError, LlamaRunner, ModelError, QueueFullError
from llamarunner._backends.local import LocalBackend
from llamarunner._backends.sandbox.backend import WorkerBackend
from llamarunner._runner import session as _session
from tests.support import tiny_models
from tests.support.platforms import SANDBOX, linux_only
from tests.support.running import generate, run_python, starter, until
from tests.support.scores import some_tokens

from .work import ENDLESS, cpu_until_quiet

OPTIONS = {"context": {"nCtx": 8192, "nThreads": 1}}
in_each_mode = pytest.mark.parametrize("sandbox", [False, SANDBOX])


def open_backends():
    return sum(type(each) in (LocalBackend, WorkerBackend) for each in gc.get_objects())


@in_each_mode
async def test_calls_finish_on_the_model_that_initialize_replaces(tiny, tmp_path, sandbox):
    other = tiny_models.write_llama(tmp_path / "other.gguf", seed=1)
    inputs, prompt = {"inputs": [some_tokens(400)] * 40}, {"prompt": some_tokens(2000)}
    gc.collect()
    before = open_backends()
    async with LlamaRunner(sandbox=sandbox) as runner:
        await runner.initialize(OPTIONS, tiny)
        expected = await runner.embed({"inputs": inputs["inputs"][:1]})
        calls = asyncio.gather(runner.embed(inputs), runner.saveStateFile(prompt, tmp_path / "s"))
        await until(runner, lambda now: now.promptTokens > 400)
        await runner.initialize(OPTIONS, other)
        vectors, _ = await calls
        np.testing.assert_array_equal(vectors[-1:], expected)
        assert open_backends() == before + 1
        await runner.initialize(OPTIONS, tiny)
        assert (await runner.loadState(tmp_path / "s")).tokens == prompt["prompt"]


async def test_closing_ends_the_calls_of_a_replaced_model_too(tiny):
    async with LlamaRunner() as runner:
        await runner.initialize(OPTIONS, tiny)
        call = asyncio.ensure_future(runner.embed({"inputs": ["x" * 8000] * 100}))
        await until(runner, lambda now: now.promptTokens > 0)
        await runner.initialize(OPTIONS, tiny)
    with pytest.raises(InvalidStateError, match="closed"):
        await call


@pytest.mark.parametrize(("sandbox", "attempts"), [(False, 50), (SANDBOX, 4)])
async def test_failed_loads_leave_nothing_behind(sandbox, attempts):
    gc.collect()
    before, errors = open_backends(), []
    async with LlamaRunner(sandbox=sandbox) as runner:
        for _ in range(attempts):
            with pytest.raises(ModelError) as caught:
                await runner.initialize({}, b"no model")
            errors.append(caught)
        assert open_backends() == before


async def test_dropping_a_busy_runner_does_not_wait_for_it(smol):
    runner = LlamaRunner()
    await runner.initialize(OPTIONS, smol)
    stream = runner.createGenerationStream({"prompt": some_tokens(4000)})
    await until(runner, lambda now: now.activeStreams == 1)
    began = time.process_time()
    del runner, stream
    dropping = time.process_time() - began
    # Stopping and freeing the model is the larger part, and comes afterwards.
    assert dropping < await cpu_until_quiet() < 2


def test_a_process_exits_cleanly_with_dropped_and_busy_runners(tiny):
    source = f"""
        import asyncio, sys, llamarunner

        async def main():
            global kept
            for _ in range(2):
                runner = await llamarunner.load(sys.argv[1], {{"context": {{"nThreads": 1}}}})
                kept = runner.createGenerationStream({ENDLESS})
                await anext(kept)
                large = runner.createGenerationStream({{"prompt": [50] * 2_000_000}})

        asyncio.run(main())
    """
    finished = run_python(source, tiny)
    assert (finished.returncode, finished.stderr) == (0, "")


@in_each_mode
async def test_info_and_metrics_are_answered_when_the_queue_is_full(tiny, monkeypatch, sandbox):
    async with starter(tiny, sandbox=sandbox) as start:
        runner = await start()
        monkeypatch.setattr(_session, "MAX_LIVE_CALLS", 2)
        streams = [runner.createGenerationStream(ENDLESS) for _ in range(2)]
        with pytest.raises(QueueFullError) as caught:
            await generate(runner)
        assert caught.value.details == {"limit": len(streams)}
        metrics = await runner.metrics()
        assert metrics.activeStreams + metrics.queuedStreams == 2
        assert (await runner.info()).canGenerate


@linux_only("/proc")
async def test_a_runner_leaves_no_thread_behind(tiny):
    def ours():
        names = []
        for thread in psutil.Process().threads():
            try:
                with open(f"/proc/{os.getpid()}/task/{thread.id}/comm") as name:
                    names.append(name.read())
            except OSError:  # it has just ended
                continue
        return sum(name.startswith("llamarunner") for name in names)

    before = ours()
    async with starter(tiny) as start:
        runner = await start()
        await asyncio.gather(
            runner.tokenize("a " * 50_000), runner.loadDraftModel(tiny), generate(runner)
        )
    await cpu_until_quiet()
    assert ours() <= before
