"""/v1/completions."""

import heapq
import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import anyio.to_thread

from ..._errors import refusal
from ..._options.rules import Integer
from ...types import LlamaChatResponse, LlamaTokenLogprobs
from .._http.exchange import Exchange
from .._http.fields import FLAG
from .._requests.choice import Choice
from .._requests.generation import generate
from .._requests.prompts import read_prompts
from .._requests.request import GenerationRequest, Json, read_request
from .dialect import RIVALS, OpenAiDialect, finish_reason
from .echo import MOST_SCORES, Echo


class _Shortlist(NamedTuple):
    """For `best_of`: of each prompt's `made` choices, the `kept` likeliest are given."""

    made: int
    kept: int
    shows_scores: bool

    def of(self, choices: Sequence[Choice]) -> list[Choice]:
        def likelihood(choice: Choice) -> float:
            scores = [entry.logprob for entry in choice.logprobs]
            return statistics.fmean(scores) if scores else -math.inf

        groups = (choices[at : at + self.made] for at in range(0, len(choices), self.made))
        return [one for each in groups for one in heapq.nlargest(self.kept, each, likelihood)]


class _TextDialect(OpenAiDialect):
    def __init__(self, exchange: Exchange) -> None:
        super().__init__(exchange, "text_completion", "text_completion")
        self._offsets: dict[int, int] = {}
        self._endings: dict[int, list[LlamaTokenLogprobs]] = {}
        self.echoes: list[Echo] = []
        """One for each choice, if the prompts are to come back."""
        self.shortlist: _Shortlist | None = None

    def _logprobs(self, choice: Choice, entries: Sequence[LlamaTokenLogprobs]) -> Json:
        """In llama-server's form, `content`, and in OpenAI's."""
        start = self._offsets.get(choice.index, len(choice.prompt))
        lengths = (len(entry.piece) for entry in entries)
        *offsets, self._offsets[choice.index] = itertools.accumulate(lengths, initial=start)
        return {
            "content": choice.probabilities(entries),
            "tokens": [entry.piece for entry in entries],
            "token_logprobs": [entry.logprob for entry in entries],
            "top_logprobs": [
                {rival.piece: rival.logprob for rival in reversed(entry.top)} for entry in entries
            ],
            "text_offset": offsets,
        }

    def _entry(
        self, choice: Choice, text: str, entries: Sequence[LlamaTokenLogprobs], reason: str | None
    ) -> Json:
        logprobs = self._logprobs(choice, entries) if entries else None
        return {"text": text, "index": choice.index, "logprobs": logprobs, "finish_reason": reason}

    def _after_echo(
        self, choice: Choice, text: str, entries: Sequence[LlamaTokenLogprobs], reason: str | None
    ) -> Json:
        if not self.echoes:
            return self._entry(choice, text, entries, reason)
        echo = self.echoes[choice.index]
        entry = self._entry(choice, echo.text + text, (), reason)
        if echo.rivals is not None:
            # A BOS token is among the tokens, but not in the text.
            has_text = echo.text.startswith(echo.first_piece)
            self._offsets[choice.index] = len(echo.first_piece) if has_text else 0
            scores = entry["logprobs"] = self._logprobs(choice, [*echo.entries, *entries])
            first = {"tokens": echo.first_piece, "text_offset": 0}
            for name in ("tokens", "token_logprobs", "top_logprobs", "text_offset"):
                scores[name].insert(0, first.get(name))
        return entry

    def opening(self, choice: Choice) -> list[Json]:
        return [self.reply(self._after_echo(choice, "", (), None))] if self.echoes else []

    def progress_event(self, choice: Choice) -> Json:
        return self.reply(self._entry(choice, "", (), None))

    async def on_finished(self, choice: Choice) -> None:
        if self.echoes and choice.reason == "eos":
            ends = self.exchange.info.specialTokens.endOfGeneration
            self._endings[choice.index] = await self.echoes[choice.index].ending(
                choice.tokens, ends
            )

    def events(self, choice: Choice, chunk: LlamaChatResponse) -> list[Json]:
        if not chunk.piece and not chunk.logprobs:
            return []
        return [self.reply(self._entry(choice, chunk.piece, chunk.logprobs or (), None))]

    def closing(self, choice: Choice) -> list[Json]:
        ending = self._endings.get(choice.index, ())
        event = self.reply(self._entry(choice, "", ending, finish_reason(choice)))
        return [event if self.sends_usage else event | self.totals([choice])]

    async def whole(self, choices: Sequence[Choice]) -> object:
        entries = []
        shows_scores = not self.shortlist or self.shortlist.shows_scores
        for one in self.shortlist.of(choices) if self.shortlist else choices:
            scores = one.logprobs + self._endings.get(one.index, []) if shows_scores else []
            write = partial(self._after_echo, one, one.text, scores, finish_reason(one))
            entries.append(await anyio.to_thread.run_sync(write) if self.echoes else write())
            entries[-1]["index"] = len(entries) - 1
        return self.reply(*entries) | self.totals(choices)


def _with_more_copies(
    exchange: Exchange, request: GenerationRequest, count: int
) -> GenerationRequest:
    if count < request.copies:
        raise refusal("best_of", f"must be at least n, which is {request.copies}")
    if exchange.streams:
        raise refusal("best_of", "cannot be streamed, as the best are known only at the end")
    if (total := count * len(request.inputs)) > exchange.capacity:
        raise refusal(
            "best_of", f"asks for {total:,} choices, and the limit is {exchange.capacity}"
        )
    options = {"topLogprobs": 0} | request.options | {"greedyStructure": False}
    return replace(request, options=options, copies=count)


async def complete_text(exchange: Exchange) -> object:
    body = exchange.body
    echoes = body.get("echo", FLAG)
    body.refuse_if_set("suffix", "use /infill")
    best_of = body.get("best_of", Integer(1, exchange.capacity))
    if not body.get("add_special_tokens", FLAG, True):
        raise refusal("add_special_tokens", "must be true; to do without them, send token ids")
    scores = {"topLogprobs": body.get("logprobs", RIVALS)} if "logprobs" in body else {}
    prompts = await read_prompts(exchange, "prompt", exchange.capacity)
    inputs = [{"prompt": prompt} | scores for prompt in prompts]
    dialect = _TextDialect(exchange)
    request = await read_request(exchange, inputs)
    if best_of is not None and best_of != request.copies:
        dialect.shortlist = _Shortlist(best_of, request.copies, bool(scores))
        request = _with_more_copies(exchange, request, best_of)
    scores_left = MOST_SCORES // request.copies
    for prompt in prompts if echoes else ():
        echo = Echo(exchange.runner, request.options["lora"], scores.get("topLogprobs"))
        await echo.read(prompt, scores_left)
        scores_left -= echo.score_count
        dialect.echoes += [echo] * request.copies
    return await generate(dialect, request)
