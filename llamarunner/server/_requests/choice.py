"""One stream of a request, and what has been read from it."""

import math
import time
from collections.abc import Sequence
from typing import Any, Protocol

from ..._errors import LlamaError
from ...types import LlamaChatResponse, LlamaScoredToken, LlamaTokenLogprobs, LlamaUsage


def _rates(name: str, count: int, steps: int, milliseconds: float) -> dict[str, float]:
    is_timed = steps > 0 and milliseconds > 0
    return {
        f"{name}_n": count,
        f"{name}_ms": milliseconds,
        f"{name}_per_token_ms": milliseconds / steps if is_timed else 0.0,
        f"{name}_per_second": 1000 * steps / milliseconds if is_timed else 0.0,
    }


def _scored(entry: LlamaScoredToken | LlamaTokenLogprobs, is_plain: bool) -> dict[str, Any]:
    score = {"prob": math.exp(entry.logprob)} if is_plain else {"logprob": entry.logprob}
    return {"id": entry.token, "token": entry.piece, "bytes": entry.utf8, **score}


def probabilities(
    entries: Sequence[LlamaTokenLogprobs], *, is_plain: bool = False
) -> list[dict[str, Any]]:
    rivals = "top_probs" if is_plain else "top_logprobs"
    return [
        _scored(entry, is_plain) | {rivals: [_scored(each, is_plain) for each in entry.top]}
        for entry in entries
    ]


class Stream(Protocol):
    async def __anext__(self) -> LlamaChatResponse: ...

    def cancel(self) -> None: ...


class Choice:
    def __init__(
        self, index: int, options: dict[str, Any], stream: Stream, *, is_copy: bool
    ) -> None:
        self.index = index
        self.options = options
        self.stream = stream
        self.is_copy = is_copy
        """Whether an earlier choice has the same prompt."""
        self.shows_stop = False
        self.slot = -1
        self.prompt = ""
        self.prompt_length = 0
        self.tokens: list[int] = []
        """The prompt's, then the generated ones."""
        self.pieces: list[str] = []
        self.logprobs: list[LlamaTokenLogprobs] = []
        self.end: LlamaChatResponse | None = None
        self.cached_count = 0
        self._began = self._prompt_read_at = time.monotonic()

    async def read(self) -> LlamaChatResponse:
        chunk = await anext(self.stream)
        self.tokens += chunk.tokens
        if chunk.progress:
            self.prompt, self.prompt_length = chunk.piece, chunk.progress.promptTokens
            self.cached_count = chunk.progress.cachedTokens
            self._prompt_read_at = time.monotonic()
            return chunk
        if self.shows_stop and chunk.finishReason == "stop":
            chunk.piece += chunk.stopString or ""
        self.pieces.append(chunk.piece)
        self.logprobs += chunk.logprobs or ()
        if chunk.isPhaseCompleted:
            self.end = chunk
        return chunk

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def generated_count(self) -> int:
        return max(0, len(self.tokens) - self.prompt_length)

    @property
    def reason(self) -> str | None:
        return self.end.finishReason if self.end else None

    @property
    def met_limit(self) -> bool:
        return self.reason in ("length", "context", "time", "indent")

    @property
    def usage(self) -> LlamaUsage:
        if self.end is None or self.end.usage is None:
            raise LlamaError("the engine ended a stream without its token counts")
        return self.end.usage

    def progress(self, processed: int) -> dict[str, int]:
        return {
            "total": self.prompt_length,
            "cache": self.cached_count,
            "processed": processed,
            "time_ms": int(1000 * (time.monotonic() - self._began)),
        }

    def probabilities(self, entries: Sequence[LlamaTokenLogprobs]) -> list[dict[str, Any]]:
        """As in llama-server, values from after sampling are probabilities, not logarithms."""
        return probabilities(entries, is_plain=bool(self.options.get("postSamplingLogprobs")))

    def prompt_timings(self, processed: int) -> dict[str, float]:
        """As the server sees them, until the engine's own come with the last chunk."""
        count = processed - self.cached_count
        elapsed = 1000 * (self._prompt_read_at - self._began) if count else 0.0
        nothing = _rates("predicted", 0, 0, 0.0)
        return {"cache_n": self.cached_count} | _rates("prompt", count, count, elapsed) | nothing

    def timings(self) -> dict[str, Any]:
        """The reply's `timings` field, unless the runner keeps none."""
        count = self.generated_count
        # The first token comes with the prompt, and one that ends the output takes a step too.
        steps = count - (self.end is None or self.met_limit)
        if self.end is None:
            elapsed = 1000 * (time.monotonic() - self._prompt_read_at) if count else 0.0
            so_far = self.prompt_timings(min(len(self.tokens), self.prompt_length))
            return {"timings": so_far | _rates("predicted", count, steps, elapsed)}
        if (spent := self.end.timings) is None:
            return {}
        computed = self.prompt_length - self.usage.cachedTokens
        timings = {
            "cache_n": self.usage.cachedTokens,
            **_rates("prompt", computed, computed, spent.promptMs),
            **_rates("predicted", count, steps, spent.generationMs),
        }
        if spent.draftedTokens:
            timings |= {"draft_n": spent.draftedTokens, "draft_n_accepted": spent.acceptedTokens}
        return {"timings": timings}
