"""`split`: cuts a text at natural breaks, into spans that the model's own tokens measure."""

from typing import NamedTuple

import anyio.from_thread
import anyio.to_thread

from .._errors import ModelError, refusal
from .._options.rules import Integer
from ..types import LlamaTokenizationOptions
from .runner import Runner

_AS_EMBEDDED: LlamaTokenizationOptions = {"addBosAndEos": False, "parseSpecilControlTokens": False}
_MOST_CHARACTERS = 2**24


class Span(NamedTuple):
    """A part of a text, which is `text[start:end]` of the whole."""

    start: int
    end: int
    text: str


def _spans(runner: Runner, text: str, max_tokens: int, overlap: int) -> list[Span]:
    from semantic_text_splitter import TextSplitter

    failures: list[BaseException] = []

    def count(part: str) -> int:
        # The splitter would panic at an exception. If everything fits, it ends at once.
        try:
            if not failures:
                anyio.from_thread.check_cancelled()
                return len(anyio.from_thread.run(runner.tokenize, part, _AS_EMBEDDED))
        except BaseException as error:
            failures.append(error)
        return 0

    found = TextSplitter.from_callback(count, max_tokens, overlap).chunk_indices(text)
    if failures:
        raise failures[0]
    return [Span(start, start + len(part), part) for start, part in found]


async def split(runner: Runner, text: object, max_tokens: object, overlap: object) -> list[Span]:
    if not isinstance(text, str):
        raise refusal("text", f"expected a string, got {type(text).__name__}")
    if len(text) > _MOST_CHARACTERS:
        raise refusal("text", f"{len(text):,} characters, and the limit is {_MOST_CHARACTERS:,}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise refusal("text", f"character {error.start} is a lone surrogate") from None
    if not (room := (await runner.info()).maxInputTokens):
        raise ModelError("this model has no room for a text to embed")
    most = Integer(1, room).check(room if max_tokens is None else max_tokens, "max_tokens")
    shared = Integer(0, most - 1).check(overlap, "overlap")
    return await anyio.to_thread.run_sync(_spans, runner, text, most, shared)
