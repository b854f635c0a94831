"""Our attention kernel against the engine's, through whole models."""

import random

import numpy as np
import pytest

from tests.support import tiny_models
from tests.support.running import generate_together
from tests.support.scores import cold_logits, some_tokens
from tests.support.tiny_models import VOCAB_SIZE

pytestmark = pytest.mark.usefixtures("own_kernels")


async def both_kernels(start, model, **context):
    context |= {"flashAttn": True}
    return await start(model, **context), await start(model, ownKernels=False, **context)


def assert_close(ours, theirs):
    # The engine rounds queries to 16 bits, and we do not.
    assert abs(ours - theirs).max() < 0.15
    assert abs(ours - theirs).mean() < 0.005


@pytest.mark.parametrize("head_size", [32, 48, 64, 96, 256, "sliding"])
async def test_logits_agree_over_random_shapes(start, sliding, tmp_path, head_size):
    rng = random.Random(str(head_size))
    path = tmp_path / "m.gguf"
    model = sliding if head_size == "sliding" else tiny_models.write_llama(path, head_dim=head_size)
    for step in (1, 2, 5, 49, 200):
        context = {"nUbatch": step, "nThreads": rng.randint(1, 3), "nSeqMax": rng.choice([1, 3])}
        runners = await both_kernels(start, model, **context)
        prompt = rng.choices(range(VOCAB_SIZE), k=min(300, 33 * step + rng.randrange(9)))
        ours, theirs = [
            await r.evaluate({"prompt": prompt, "output": "all-logits"}) for r in runners
        ]
        assert_close(ours, theirs)
        assert not np.array_equal(ours, theirs)


async def test_streams_with_shared_and_interleaved_cells_agree(start, tiny):
    rng = random.Random(1)
    shared = rng.choices(range(VOCAB_SIZE), k=70)
    options = [
        {
            "prompt": shared[: rng.choice([0, 70])] + rng.choices(range(VOCAB_SIZE), k=1 + 9 * n),
            # The same tokens from both, whatever their logits.
            "samplers": [{"type": "logit-bias", "logitBias": [{"token": 50 + n, "bias": 99}]}],
            "maxGeneratedTokens": rng.randint(5, 60),
            "topLogprobs": 0,
            "speculation": n % 2 == 0,
        }
        for n in range(12)
    ]
    scores = []
    for runner in await both_kernels(start, tiny, nSeqMax=5, nUbatch=40):
        results = await generate_together(runner, options)
        chunks = [chunk for result in results for chunk in result.phase("generation")]
        scores.append(np.array([each.logprob for chunk in chunks for each in chunk.logprobs]))
    assert_close(*scores)


@pytest.mark.parametrize("model", ["hybrid", "gemma4", "experts", "lfm2_window"])
@pytest.mark.parametrize("step", [1, 64])
async def test_other_architectures_agree(start, request, model, step):
    runners = await both_kernels(start, request.getfixturevalue(model), nUbatch=step, nSeqMax=1)
    ours, theirs = [await cold_logits(r, some_tokens(90), output="all-logits") for r in runners]
    assert_close(ours, theirs)
    assert not np.array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", ["f32", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0"])
async def test_no_cache_is_further_from_the_exact_logits_than_the_engines(start, tiny, dtype):
    exact = await start(
        tiny, kCacheDtype="f32", vCacheDtype="f32", ownKernels=False, flashAttn=False
    )
    runners = [exact, *await both_kernels(start, tiny, kCacheDtype=dtype, vCacheDtype=dtype)]
    exact, ours, theirs = [
        await cold_logits(runner, some_tokens(200), output="all-logits") for runner in runners
    ]
    assert abs(ours - exact).mean() < 1.1 * abs(theirs - exact).mean()
    assert not np.array_equal(ours, theirs)
