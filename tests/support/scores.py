"""NumPy's side of comparisons with the engine."""

import numpy as np


def log_softmax(logits):
    shifted = np.asarray(logits, np.float64) - np.max(logits, axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def some_tokens(count, seed=0):
    """Printable characters in a tiny model's vocabulary. Each seed starts with its own."""
    return [40 + seed, *np.random.default_rng(seed).integers(36, 129, count - 1).tolist()]


async def cold_logits(runner, prompt, **options):
    return await runner.evaluate({"prompt": prompt, "cachePrompt": False} | options)


async def assert_greedy(runner, prompt, tokens, **options):
    """Each token is the best after those before it, by one evaluation that uses no cache."""
    assert tokens
    logits = await cold_logits(runner, prompt + tokens[:-1], output="all-logits", **options)
    rows = logits[len(prompt) - 1 :]
    np.testing.assert_array_equal(rows[range(len(tokens)), tokens], rows.max(axis=1))
