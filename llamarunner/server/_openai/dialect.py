"""What the replies of /v1/completions and /v1/chat/completions share."""

import secrets
import time
from collections.abc import Sequence

from ..._options.rules import Integer
from .._http.exchange import Exchange
from .._http.fields import FLAG
from .._requests.choice import Choice
from .._requests.generation import Dialect
from .._requests.request import Json

RIVALS = Integer(0, 256)


def _usage(choices: Sequence[Choice]) -> Json:
    prompts = [choice.usage for choice in choices if not choice.is_copy]
    prompt = sum(usage.promptTokens for usage in prompts)
    completion = sum(choice.generated_count for choice in choices)
    return {
        "completion_tokens": completion,
        "prompt_tokens": prompt,
        "total_tokens": prompt + completion,
        "prompt_tokens_details": {"cached_tokens": sum(usage.cachedTokens for usage in prompts)},
    }


def finish_reason(choice: Choice) -> str:
    if choice.met_limit:
        return "length"
    return "tool_calls" if choice.reason == "tool-calls" else "stop"


class OpenAiDialect(Dialect):
    def __init__(self, exchange: Exchange, whole_kind: str, event_kind: str) -> None:
        super().__init__(exchange)
        for name in ("return_tokens", "response_fields"):
            exchange.body.refuse_if_set(name, "only /completion and /infill have it")
        exchange.body.nested("stream_options").get("include_obfuscation")  # it only pads events
        self.sends_usage = exchange.body.nested("stream_options").get("include_usage", FLAG, False)
        self._is_verbose = exchange.body.get("verbose", FLAG, exchange.settings.is_verbose)
        self._heading = {
            "created": int(time.time()),
            "id": f"chatcmpl-{secrets.token_hex(16)}",
            "model": exchange.model_name,
            "system_fingerprint": exchange.build,
            "object": event_kind if self.streams else whole_kind,
        }

    def reply(self, *choices: Json) -> Json:
        return {"choices": choices, **self._heading}

    def totals(self, choices: Sequence[Choice]) -> Json:
        first = choices[0]
        seen = {"__verbose": {"prompt": first.prompt, "content": first.text}}
        totals = {"usage": _usage(choices), **first.timings(), **self.omissions(first)}
        return totals | seen if self._is_verbose else totals

    async def end_stream(self, choices: Sequence[Choice]) -> None:
        if self.sends_usage:
            self.exchange.events.send(self.reply() | self.totals(choices))
        self.exchange.events.write(b"data: [DONE]\n\n")
