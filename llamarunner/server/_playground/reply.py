"""Streams a reply as *steps*: a few tokens, with the text, reasoning and calls that they gave."""

from collections.abc import Sequence
from dataclasses import replace

from ..._errors import OptionError, refusal
from ...types import LlamaChatResponse, LlamaScoredToken, LlamaTokenLogprobs
from .._http.exchange import Exchange
from .._requests.choice import Choice
from .._requests.generation import Dialect, generate
from .._requests.request import Json
from .chat import read_chat
from .resuming import Resumed, context_of, read_position, resumed


def described(token: LlamaScoredToken | LlamaTokenLogprobs) -> Json:
    """A token that holds part of a character has `bytes` in place of `text`."""
    facts = {"id": token.token, "logprob": token.logprob}
    try:
        return facts | {"text": bytes(token.utf8).decode()}
    except UnicodeDecodeError:
        return facts | {"bytes": token.utf8}


class _StepDialect(Dialect):
    def __init__(self, exchange: Exchange, resumption: Resumed | None) -> None:
        super().__init__(exchange)
        self.reports_progress = True
        self._kept_steps = resumption.prefilled_steps if resumption else 0
        self._owes_context = resumption is None

    def opening(self, choice: Choice) -> list[Json]:
        """Tell the page how many of the earlier reply's steps to keep. The rest are sent again."""
        return [{"type": "start", "keptSteps": self._kept_steps, "model": self.exchange.model_name}]

    def progress_event(self, choice: Choice) -> Json:
        return {"type": "progress"}

    def events(self, choice: Choice, chunk: LlamaChatResponse) -> list[Json]:
        events: list[Json] = []
        if self._owes_context:
            self._owes_context = False
            prompt = choice.tokens[: choice.prompt_length]
            context = context_of(self.exchange, choice.options, prompt)
            events.append({"type": "context", "context": context})
        step = {
            "tokens": [described(token) for token in chunk.logprobs or ()],
            "content": chunk.piece,
            "reasoning": chunk.reasoning,
            "calls": [
                {"index": each.index, "id": each.id, "name": each.name, "arguments": each.arguments}
                for each in chunk.toolCalls
            ],
        }
        return [*events, {"type": "step", "step": step}] if any(step.values()) else events

    def closing(self, choice: Choice) -> list[Json]:
        speed = choice.timings().get("timings", {}).get("predicted_per_second", 0)
        omissions = self.omissions(choice)
        ending = {
            "reason": choice.reason,
            "promptTokens": choice.usage.promptTokens,
            "cachedTokens": choice.usage.cachedTokens,
            "tokensPerSecond": speed,
            "droppedMessages": omissions.get("dropped_messages", 0),
            "droppedPictures": omissions.get("replaced_parts", 0),
        }
        return [{"type": "end", "ending": ending}]

    async def whole(self, choices: Sequence[Choice]) -> object:
        raise refusal("stream", "must be true")


async def reply(exchange: Exchange) -> object:
    """With a `position`, the reply repeats an earlier one up to there."""
    if not exchange.streams:
        raise refusal("stream", "must be true")
    position = await read_position(exchange) if "position" in exchange.body else None
    request = await read_chat(exchange)
    if position is None:
        return await generate(_StepDialect(exchange, None), request)

    resumption = await resumed(exchange, request.options, position)
    request = replace(request, options=resumption.options, logits_processor=resumption.forcing)
    try:
        return await generate(_StepDialect(exchange, resumption), request)
    except OptionError as error:
        if not resumption.forcing.is_under_way:
            raise
        raise OptionError(
            "the reply cannot go on from that token: the stack bans it or an earlier one, or a "
            "grammar does not allow it there"
        ) from error
