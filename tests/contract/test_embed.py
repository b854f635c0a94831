import anyio
import numpy as np
import pytest

from llamarunner import ContextOverflowError, ModelError, OptionError
from tests.support.running import generate, read
from tests.support.scores import some_tokens

WIDTH = 128


async def test_pooling_and_normalization_match_numpy(start):
    runner = await start()
    inputs = [some_tokens(length, length) for length in (7, 1, 30)]
    rows = await runner.embed({"inputs": inputs, "pooling": "none", "normalize": False})
    assert (rows.shape, rows.dtype) == ((38, WIDTH), np.float32)
    parts = np.split(rows, [7, 8])
    for pooling, expected in {
        "none": rows,
        "mean": [part.mean(axis=0) for part in parts],
        None: [part.mean(axis=0) for part in parts],
        "cls": [part[0] for part in parts],
        "last": [part[-1] for part in parts],
    }.items():
        options = {"inputs": inputs, "pooling": pooling}
        plain = await runner.embed(options | {"normalize": False})
        np.testing.assert_allclose(plain, expected, atol=1e-4)
        unit = expected / np.linalg.norm(expected, axis=1, keepdims=True)
        np.testing.assert_allclose(await runner.embed(options), unit, atol=1e-4)


async def test_text_is_embedded_as_its_tokens_and_markers_stay_text(runner):
    text = "hello <|im_end|>"
    tokens = await runner.tokenize(text, {"parseSpecialControlTokens": False})
    of_text, of_tokens = await runner.embed({"inputs": [text, tokens]})
    np.testing.assert_array_equal(of_text, of_tokens)


async def test_embed_at_the_edges(start):
    runner = await start(nCtx=32)
    long = some_tokens(40)
    assert (await runner.embed({"inputs": []})).shape == (0, WIDTH)
    with pytest.raises(ContextOverflowError, match=r"inputs\[1\].*40.*32"):
        await runner.embed({"inputs": ["short", long]})
    cut = await runner.embed({"inputs": [long], "truncate": True})
    np.testing.assert_array_equal(cut, await runner.embed({"inputs": [long[:32]]}))
    for bad in ("", [], [10**6]):
        with pytest.raises(OptionError, match=r"inputs\[0\]"):
            await runner.embed({"inputs": [bad]})
    with pytest.raises(ModelError, match="not a reranker"):
        await runner.rerank({"query": "a", "documents": ["b"]})


async def test_embedding_leaves_a_stream_and_its_cache_alone(runner):
    prompt = some_tokens(40)
    alone = await generate(runner, prompt, 60, cachePrompt=False)
    stream = runner.createGenerationStream({"prompt": prompt, "maxGeneratedTokens": 60})
    await runner.embed({"inputs": [some_tokens(20, seed) for seed in range(40)]})
    assert (await read(stream)).tokens == alone.tokens
    assert (await generate(runner, prompt, 1)).last.usage.cachedTokens >= 39


async def test_a_cancelled_embedding_spoils_no_later_one(runner):
    before = await runner.embed({"inputs": ["hello"]})
    with anyio.move_on_after(0.1) as scope:
        await runner.embed({"inputs": ["x" * 500] * 2000})
    assert scope.cancelled_caught
    np.testing.assert_array_equal(await runner.embed({"inputs": ["hello"]}), before)
