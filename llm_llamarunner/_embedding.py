"""Vectors for `llm embed`."""

from typing import Any

from llamarunner import ContextOverflowError, LlamaRunner
from llamarunner._loop.blocking import block_on

from ._registry import Entry


def embed(runner: LlamaRunner, entry: Entry, texts: list[str]) -> list[list[float]]:
    if not texts:
        return []
    options: Any = {"inputs": texts, "pooling": entry.pooling, "truncate": entry.truncate}
    try:
        vectors: list[list[float]] = block_on(lambda: runner.embed(options)).tolist()
    except ContextOverflowError as error:
        advice = "to cut long texts, run `llm llamarunner add` again with --truncate"
        raise ContextOverflowError(f"{error}; {advice}") from error
    return vectors
