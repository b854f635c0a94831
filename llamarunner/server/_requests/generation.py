"""Runs a request's streams, and hands their chunks to the dialect that it was asked in."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from typing import Any

import anyio
import anyio.lowlevel

from ...types import LlamaChatResponse
from .._http.exchange import Exchange
from .._http.fields import FLAG
from .choice import Choice, Stream
from .request import GenerationRequest, Json

# A reply that is sent whole need not wake Python for each token.
_WHOLE_REPLY_CHUNK = 256


class Dialect(ABC):
    """One route's way of writing replies. Making one reads the fields that shape them."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.streams: bool = exchange.streams
        self.times_each_token: bool = exchange.body.get("timings_per_token", FLAG, False)
        self.reports_progress: bool = exchange.body.get("return_progress", FLAG, False)

    def omissions(self, choice: Choice) -> dict[str, int]:
        """The reply's counts of what the model was not shown, if there was any."""
        counts = {
            "dropped_messages": choice.end.droppedMessages if choice.end else None,
            "replaced_parts": len(self.exchange.replaced_parts),
        }
        return {name: count for name, count in counts.items() if count}

    def opening(self, choice: Choice) -> list[Json]:
        return []

    def progress_event(self, choice: Choice) -> Json | None:
        """An event that adds nothing, to carry `prompt_progress`."""
        return None

    @abstractmethod
    def events(self, choice: Choice, chunk: LlamaChatResponse) -> list[Json]:
        """What a generation chunk adds, if anything."""

    async def on_finished(self, choice: Choice) -> None:  # noqa: B027
        """Before the choice's last events, or the whole reply."""

    @abstractmethod
    def closing(self, choice: Choice) -> list[Json]:
        """A choice's last events."""

    async def end_stream(self, choices: Sequence[Choice]) -> None:  # noqa: B027
        pass

    @abstractmethod
    async def whole(self, choices: Sequence[Choice]) -> object:
        """The reply to a request that does not stream."""


def _reseeded(options: Json, offset: int) -> Json:
    samplers = [
        stage | {"seed": (stage["seed"] + offset) % 2**32} if "seed" in stage else stage
        for stage in options["samplers"]
    ]
    return options | {"samplers": samplers}


def _start(exchange: Exchange, request: GenerationRequest, options: Any) -> Stream:
    if request.logits_processor:
        return exchange.runner.createChatStream(options, logits_processor=request.logits_processor)
    if "messages" in options:
        return exchange.runner.createChatStream(options)
    return exchange.runner.createGenerationStream(options)


async def generate(dialect: Dialect, request: GenerationRequest) -> object:
    """Returns the whole reply, or None after sending it as events."""
    exchange = dialect.exchange
    shared = request.options
    if not dialect.streams:
        shared = {"minOutputBufferSize": _WHOLE_REPLY_CHUNK} | shared

    with ExitStack() as stack:
        further = request.copies * len(request.inputs) - 1
        stack.enter_context(exchange.service.admitting(further, exchange.model))
        choices: list[Choice] = []
        for given, copy in itertools.product(request.inputs, range(request.copies)):
            if choices:
                await anyio.lowlevel.checkpoint()  # each start checks all of the options
            own = _reseeded(shared, copy) | given
            stream = _start(exchange, request, own)
            choices.append(Choice(len(choices), own, stream, is_copy=copy > 0))
            choices[-1].shows_stop = request.shows_stop
            stack.callback(stream.cancel)
        choices[0].slot = request.slot
        await _relay_all(dialect, choices)

    if not dialect.streams:
        return await dialect.whole(choices)
    await dialect.end_stream(choices)
    return None


async def _relay_all(dialect: Dialect, choices: Sequence[Choice]) -> None:
    failures: list[Exception] = []

    async def guarded(work: Callable[..., Awaitable[object]], *arguments: object) -> None:
        try:
            await work(*arguments)
        except Exception as error:  # raised below, outside an exception group
            failures.append(error)
            all_tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as all_tasks:
        # Any of them may be refused, which must be known before the status is sent.
        for choice in choices:
            await guarded(choice.read)
        async with anyio.create_task_group() as relays:
            for choice in () if failures else choices:
                relays.start_soon(guarded, _relay, dialect, choice)
                await anyio.lowlevel.checkpoint()  # or all would start in one turn of the loop
        all_tasks.cancel_scope.cancel()
    if failures:
        raise failures[0]


def _report_progress(dialect: Dialect, choice: Choice, *counts: int) -> None:
    if not (dialect.streams and dialect.reports_progress):
        return
    for count in dict.fromkeys(counts):
        if event := dialect.progress_event(choice):
            timings = {"timings": choice.prompt_timings(count)} if dialect.times_each_token else {}
            progress = {"prompt_progress": choice.progress(count)}
            dialect.exchange.events.send(event | timings | progress)


async def _relay(dialect: Dialect, choice: Choice) -> None:
    model, events = dialect.exchange.model, dialect.exchange.events
    with model.slots.using(choice.slot) as slot:
        choice.slot, slot.tokens[dialect.exchange.caller] = slot.id, choice.tokens
        if dialect.streams:
            events.send(*dialect.opening(choice))
        # The first chunk has been read already. Before it, there was only what the cache had.
        _report_progress(dialect, choice, choice.cached_count, len(choice.tokens))
        flushed = 0
        while choice.end is None:
            chunk = await choice.read()
            if chunk.phase == "prompt":
                _report_progress(dialect, choice, len(choice.tokens))
            elif dialect.streams and (added := dialect.events(choice, chunk)):
                if dialect.times_each_token:
                    added[-1] |= choice.timings()
                events.send(*added)
            # Only a stream that shifts its context gets this far, and it may never end.
            is_far_ahead = choice.generated_count > flushed + model.info.context.nCtx
            if dialect.streams and is_far_ahead and choice.end is None:
                flushed = choice.generated_count
                await events.flush()
        if isinstance(tokens := choice.options.get("prompt"), list):
            # The stream hid the prompt's control tokens along with the output's.
            choice.prompt = await dialect.exchange.runner.detokenize(tokens)
        model.longest_sequence = max(model.longest_sequence, len(choice.tokens))
        if choice.end and choice.end.timings:
            model.latencies.add(choice.end.timings, choice.usage.generatedTokens)
        await dialect.on_finished(choice)
        if dialect.streams:
            events.send(*dialect.closing(choice))
