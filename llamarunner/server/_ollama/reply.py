"""Ollama's replies, whole or as lines of JSON."""

import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from ..._backends.stream import ChatStream
from ...types import LlamaChatResponse, LlamaTokenLogprobs
from .._http.exchange import Exchange
from .._requests.choice import Choice, probabilities
from .._requests.descriptions import timestamp
from .._requests.generation import Dialect
from .._requests.request import Json


def durations(exchange: Exchange) -> Json:
    """In nanoseconds."""
    return {
        "total_duration": int(1e9 * (time.monotonic() - exchange.arrived)),
        "load_duration": int(1e9 * exchange.load_seconds),
    }


class OllamaDialect(Dialect):
    def __init__(self, exchange: Exchange, *, is_chat: bool) -> None:
        super().__init__(exchange)
        self._is_chat = is_chat
        self.is_truncated = False
        self._reasoning = ""
        self._calls: list[Json] = []

    def reply(
        self,
        text: str = "",
        reasoning: str = "",
        scores: Sequence[LlamaTokenLogprobs] | None = None,
        **more: object,
    ) -> Json:
        """`more` goes into a chat's message."""
        said = {"thinking": reasoning} if reasoning else {}
        reply: Json = {"model": self.exchange.model_name, "created_at": timestamp(time.time())}
        if self._is_chat:
            reply["message"] = {"role": "assistant", "content": text, **said, **more}
        else:
            reply |= {"response": text, **said}
        return reply | {"done": False} | ({"logprobs": probabilities(scores)} if scores else {})

    def events(self, choice: Choice, chunk: LlamaChatResponse) -> list[Json]:
        is_empty = not (chunk.piece or chunk.reasoning or chunk.logprobs)
        return [] if is_empty else [self.reply(chunk.piece, chunk.reasoning, chunk.logprobs)]

    async def on_finished(self, choice: Choice) -> None:
        if not isinstance(choice.stream, ChatStream):
            return
        said = await choice.stream.message()
        self._reasoning = said.get("reasoning", "")
        for index, call in enumerate(said.get("toolCalls", ())):
            with suppress(msgspec.DecodeError):  # it was cut short, as `done_reason` says
                arguments = msgspec.json.decode(str(call["function"]["arguments"]))
                function = {"index": index, "name": call["function"]["name"]}
                self._calls.append(
                    {"id": call["id"], "function": function | {"arguments": arguments}}
                )

    def _context(self, choice: Choice) -> Json:
        """What /api/generate goes on from. A picture has no tokens to send back."""
        body, special = self.exchange.body, self.exchange.info.specialTokens
        if self._is_chat or body.get("raw") or body.get("suffix") or min(choice.tokens) < 0:
            return {}
        end = special.eos if special.eot is None else special.eot
        return {"context": choice.tokens if end is None else [*choice.tokens, end]}

    def _ending(self, choice: Choice) -> Json:
        spent = choice.end.timings if choice.end else None
        return {
            "done": True,
            "done_reason": "length" if choice.met_limit else "stop",
            **self._context(choice),
            **durations(self.exchange),
            "prompt_eval_count": choice.prompt_length,
            "prompt_eval_duration": int(1e6 * spent.promptMs) if spent else 0,
            "eval_count": choice.generated_count,
            "eval_duration": int(1e6 * spent.generationMs) if spent else 0,
            **self.omissions(choice),
            **({"truncated": True} if self.is_truncated else {}),
        }

    def closing(self, choice: Choice) -> list[Json]:
        """Calls come whole, as their arguments are an object."""
        # After the last line, a ping would be a line of its own.
        self.exchange.events.ping = lambda: b""
        calls = [self.reply(tool_calls=self._calls)] if self._calls else []
        return [*calls, self.reply() | self._ending(choice)]

    async def whole(self, choices: Sequence[Choice]) -> object:
        [choice] = choices
        calls = {"tool_calls": self._calls} if self._calls else {}
        reply = self.reply(choice.text, self._reasoning, choice.logprobs, **calls)
        return reply | self._ending(choice)
