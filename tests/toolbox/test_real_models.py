"""Scores, embeddings and rankings against recordings of transformers."""

import numpy as np
import pytest

from llamarunner import ContextOverflowError, ModelError
from llamarunner._models import resolve_model
from tests import reference
from tests.support.running import generate

SCORES, EMBEDDINGS, RERANK = map(reference.read, ("scores", "embeddings", "rerank"))


@pytest.fixture(scope="module")
def embedder():
    return resolve_model(EMBEDDINGS["model"])


@pytest.fixture(scope="module")
def reranker():
    return resolve_model(RERANK["model"])


async def test_scores_match_transformers(start):
    runner = await start(resolve_model(f"{SCORES['model']}:F16"))
    for case in SCORES["cases"]:
        prompt, best, logits = case["prompt"], case["topTokens"], np.array(case["topLogits"])
        logprobs = await runner.evaluate({"prompt": prompt, "output": "logprobs"})
        np.testing.assert_allclose(logprobs, case["logprobs"], atol=0.03)
        ours = await runner.evaluate({"prompt": prompt})
        np.testing.assert_allclose(ours[best], logits, atol=0.05)

        # The recording scores the prompt's last token, so have it generated.
        *before, last = case["promptTokens"]
        forced = await generate(runner, before, 1, topLogprobs=0, grammar=f"root ::= <[{last}]>")
        assert forced.last.logprobs[0].logprob == pytest.approx(case["logprobs"][-1], abs=0.03)
        (entry,) = (await generate(runner, prompt, 1, topLogprobs=20)).last.logprobs
        top = {each.token: each.logprob - entry.logprob for each in entry.top}
        np.testing.assert_allclose([top[token] for token in best], logits - logits[0], atol=0.05)


@pytest.mark.parametrize("flash", [False, True])
async def test_embeddings_match_transformers_alone_and_in_batches(start, embedder, flash):
    runner, cases = await start(embedder, flashAttn=flash), EMBEDDINGS["cases"]
    texts = [case["text"] for case in cases]
    expected = np.array([case["vector"] for case in cases])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    batched = await runner.embed({"inputs": texts * 3})
    assert (batched.reshape(3, *expected.shape) * expected).sum(axis=2).min() > 0.999
    for case, vector in zip(cases, expected, strict=True):
        (plain,) = await runner.embed({"inputs": [case["tokens"]], "normalize": False})
        assert np.linalg.norm(plain) == pytest.approx(case["norm"], rel=0.01)
        assert plain @ vector / np.linalg.norm(plain) > 0.999


async def test_an_encoders_pooling_matches_numpy(start, embedder):
    runner = await start(embedder)
    options = {"inputs": ["A cat sleeps."], "normalize": False}
    rows = await runner.embed(options | {"pooling": "none"})
    assert len(rows) == len(await runner.tokenize("A cat sleeps."))
    for pooling, expected in (("mean", rows.mean(axis=0)), ("cls", rows[0]), ("last", rows[-1])):
        (pooled,) = await runner.embed(options | {"pooling": pooling})
        np.testing.assert_allclose(pooled, expected, atol=1e-3)


async def test_a_long_input_is_refused_or_cut_before_its_separator(start, embedder):
    runner = await start(embedder, nCtx=2048, nUbatch=64)
    with pytest.raises(ContextOverflowError, match=r"600.*256"):
        await runner.embed({"inputs": ["word " * 598]})
    cut, fitting = await runner.embed({"inputs": ["word " * 598, "word " * 254], "truncate": True})
    np.testing.assert_array_equal(cut, fitting)
    assert (await runner.embed({"inputs": [""]})).shape == (1, 384)


async def test_rankings_match_transformers(start, reranker):
    runner = await start(reranker)
    for case in RERANK["cases"]:
        options = {"query": case["query"], "documents": case["documents"]}
        rankings = await runner.rerank(options)
        order = np.argsort(case["scores"])[::-1]
        expected = np.array(case["scores"])[order]
        np.testing.assert_allclose([each.score for each in rankings], expected, atol=0.05)
        assert [each.index for each in rankings] == order.tolist()
        assert await runner.rerank(options | {"topN": 2}) == rankings[:2]


async def test_rerank_at_the_edges(start, reranker):
    runner = await start(reranker, nCtx=32)
    assert await runner.rerank({"query": "a", "documents": []}) == []
    long = {"query": "cats", "documents": ["", "word " * 40]}
    with pytest.raises(ContextOverflowError, match=r"documents\[1\].*44.*32"):
        await runner.rerank(long)
    fitting = await runner.rerank({"query": "cats", "documents": ["", "word " * 28]})
    assert await runner.rerank(long | {"truncate": True}) == fitting
    with pytest.raises(ContextOverflowError):
        await runner.rerank({"query": "word " * 40, "documents": ["a"], "truncate": True})
    many = await runner.rerank({"query": "cats", "documents": ["dogs", "cats purr"] * 20})
    assert [each.index % 2 for each in many] == [1] * 20 + [0] * 20


async def test_a_model_says_what_it_cannot_do(start, embedder, reranker):
    runner = await start(embedder)
    assert not (await runner.info()).canGenerate
    assert (await runner.metrics()).slots == []
    for method in (runner.evaluate, runner.saveState):
        with pytest.raises(ModelError, match="cannot generate"):
            await method({"prompt": "a"})
    with pytest.raises(ModelError, match="cannot generate"):
        await generate(runner)
    with pytest.raises(ModelError, match="not a reranker"):
        await runner.rerank({"query": "a", "documents": ["b"]})
    with pytest.raises(ModelError, match="use rerank"):
        await (await start(reranker)).embed({"inputs": ["a"]})
