"""A response, whole or as events."""

import itertools
import time
from collections.abc import Sequence
from functools import partial
from typing import cast

from ...._backends.stream import ChatStream
from ...._loop.preparation import prepare
from ....types import LlamaChatResponse
from ..._http.events import named_frame
from ..._http.exchange import Exchange
from ..._requests.choice import Choice
from ..._requests.generation import Dialect
from ..._requests.request import Json
from .history import History
from .output import Output, new_id
from .tools import Tools

# A response repeats these fields of its request.
_ECHOED: Json = {
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "previous_response_id": None,
    "reasoning": None,
    "temperature": None,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "top_p": None,
}
# The codes by which Codex knows a failure that it should not retry as it is.
_CODES = {
    "exceed_context_size_error": "context_length_exceeded",
    "invalid_request_error": "invalid_prompt",
}


def _status(choice: Choice) -> str:
    return "incomplete" if choice.met_limit else "completed"


class ResponsesDialect(Dialect):
    def __init__(self, exchange: Exchange, history: History, tools: Tools) -> None:
        super().__init__(exchange)
        self._history, self._tools = history, tools
        exchange.events.frame = self._frame
        exchange.events.ping = self._ping
        self._has_started = False
        self._numbers = itertools.count()
        self._output = Output()
        given = {name: value for name in _ECHOED if (value := exchange.json.get(name)) is not None}
        self._heading = {
            "id": new_id("resp"),
            "object": "response",
            "created_at": int(time.time()),
            "model": exchange.model_name,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": [],
            "usage": None,
            "store": history.is_stored,
            **_ECHOED,
            **given,
        }

    @property
    def _begun(self) -> Json:
        return self._heading | {"tools": self._tools.echoed}

    def _numbered(self, event: Json) -> bytes:
        return named_frame(event | {"sequence_number": next(self._numbers)})

    def _frame(self, event: Json) -> bytes:
        if not (error := event.get("error")):
            return self._numbered(event)
        failure = {"code": _CODES.get(error["type"], "server_error"), "message": error["message"]}
        failed = self._begun | {"status": "failed", "error": failure}
        # Clients read the first event's own members, or its `error`, or only the second event.
        first = self._numbered({"type": "error", **failure, "error": error | failure})
        return first + self._numbered({"type": "response.failed", "response": failed})

    def _in_progress(self) -> Json:
        return {"type": "response.in_progress", "response": self._begun}

    def start(self) -> list[Json]:
        """The first events, unless they have been sent."""
        if self._has_started:
            return []
        self._has_started = True
        return [{"type": "response.created", "response": self._begun}, self._in_progress()]

    def _ping(self) -> bytes:
        """Codex's timer takes no notice of a comment."""
        return b"".join(map(self._numbered, self.start() or [self._in_progress()]))

    def opening(self, choice: Choice) -> list[Json]:
        return self.start()

    def progress_event(self, choice: Choice) -> Json:
        return self._in_progress()

    def events(self, choice: Choice, chunk: LlamaChatResponse) -> list[Json]:
        events = self._output.add_text("reasoning", chunk.reasoning)
        events += self._output.add_text("message", chunk.piece, chunk.logprobs or ())
        for delta in chunk.toolCalls:
            call = (delta.id or "", self._tools.named(delta.name or ""), delta.arguments)
            events += self._output.add_to_call(delta.index, *call)
        return events

    def closing(self, choice: Choice) -> list[Json]:
        return self._output.close(_status(choice))

    async def _usage(self, choice: Choice) -> Json:
        prompt, generated = choice.usage.promptTokens, choice.generated_count
        thought = 0
        if reasoning := self._output.reasoning:
            thought = len(await self.exchange.runner.tokenize(reasoning, {"addBosAndEos": False}))
        cached = {"cached_tokens": choice.usage.cachedTokens, "cache_write_tokens": 0}
        return {
            "input_tokens": prompt,
            "input_tokens_details": cached,
            "output_tokens": generated,
            "output_tokens_details": {"reasoning_tokens": min(thought, generated)},
            "total_tokens": prompt + generated,
        }

    async def _finished(self, choice: Choice) -> Json:
        response = self._begun | {
            "status": _status(choice),
            "incomplete_details": {"reason": "max_output_tokens"} if choice.met_limit else None,
            "output": self._output.as_json(),
            "usage": await self._usage(choice),
            **choice.timings(),
            **self.omissions(choice),
        }
        if self._history.is_stored:
            await prepare(partial(self._history.keep, response))
        return response

    async def end_stream(self, choices: Sequence[Choice]) -> None:
        response = await self._finished(choices[0])
        event = {"type": f"response.{response['status']}", "response": response}
        self.exchange.events.send(event | choices[0].timings())

    async def whole(self, choices: Sequence[Choice]) -> object:
        [choice] = choices
        said = await cast(ChatStream, choice.stream).message()
        self._output.add_text("reasoning", said.get("reasoning", ""))
        self._output.add_text("message", choice.text, choice.logprobs)
        for index, call in enumerate(said.get("toolCalls", ())):
            name, arguments = call["function"]["name"], str(call["function"]["arguments"])
            self._output.add_to_call(index, call["id"], self._tools.named(name), arguments)
        self.closing(choice)
        return await self._finished(choice)
