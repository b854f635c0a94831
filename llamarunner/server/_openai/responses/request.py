"""A Responses request as chat options."""

from typing import Any

from ...._errors import refusal
from ...._fields.server.names import with_description
from ...._options.messages import as_parts
from ...._options.rules import List, OneOf
from ..._http.exchange import Exchange
from ..._http.fields import COUNT, FLAG, OBJECT, TEXT, Fields
from ..._requests.conversation import chat_options, is_continued, with_verbosity
from ..._requests.transcript import Transcript, forget_reasoning
from ..dialect import RIVALS
from .history import History
from .items import add_item
from .tools import Tools

Json = dict[str, Any]

_FORMATS = OneOf("text", "json_object", "json_schema")
_CONTEXTS = OneOf("auto", "current_turn", "all_turns")


def refuse_hosted_features(body: Fields) -> None:
    for name in ("conversation", "prompt"):
        body.refuse_if_set(name, "send the whole conversation as input, or previous_response_id")
    for name in ("background", "background_options"):
        body.refuse_if_set(name, "wait for the reply, or stream it")
    body.refuse_if_set("context_management", 'shorten the input, or set truncation to "auto"')
    for name in ("n", "n_cmpl"):
        body.refuse_if_set(name, "a response has one output", 1)
    body.nested("multi_agent").refuse_if_set("enabled", "the client has to run its own agents")
    body.nested("multi_agent").pick_unread()
    body.nested("prompt_cache_options").refuse_if_set("prewarm", "set max_output_tokens to 0")
    body.nested("prompt_cache_options").pick_unread()
    body.nested("reasoning").refuse_if_set("mode", "the model has one way to reason", "standard")
    body.nested("reasoning").refuse_if_set("experimental", "a reply has no deadline")
    # The last two are for tools and image compression that only OpenAI has.
    body.pick("client_metadata", "access_programs", "storage_routing", "stream_options")
    body.pick("max_tool_calls", "image")


def _messages(exchange: Exchange, items: list[Fields]) -> list[Json]:
    transcript = Transcript()
    if instructions := exchange.body.get("instructions", TEXT):
        transcript.say("system", as_parts(instructions))
    if items and items[-1].get("type") == "compaction_trigger":
        raise refusal(items[-1].path("type"), "is not supported; ask the model for a summary")
    for item in items:
        add_item(exchange, item, transcript)
    if not (messages := transcript.finish()):
        raise refusal("input", "must not be empty")
    return messages


def _in_effect(body: Fields, items: list[Fields], group: str, name: str) -> Fields:
    """The object that decides the setting `group.name`, which an item of the input may update."""
    updates = [item for item in items if item.get("type") == "configuration_update"]
    holders = [each.nested(group) for each in (body, *updates)]
    return [holders[0], *(each for each in holders if each.get(name) is not None)][-1]


def _format(wanted: Fields) -> Json:
    wanted.get("name")
    if (kind := wanted.get("type", _FORMATS, "text")) == "text":
        return {}
    schema = wanted.require("schema", OBJECT) if kind == "json_schema" else {}
    schema = with_description(schema, wanted.get("description", TEXT))
    return {"json_schema": schema, "strictSchema": wanted.get("strict", FLAG, False)}


def read_chat(history: History, tools: Tools, exchange: Exchange) -> tuple[Json, Json]:
    """The chat, and the generation fields under their usual names."""
    body, items = exchange.body, history.read()
    reasoning = body.nested("reasoning")
    reasoning.pick("summary", "generate_summary")  # the reasoning comes whole
    messages = with_verbosity(_messages(exchange, items), body.nested("text"))
    if reasoning.get("context", _CONTEXTS) == "current_turn":
        forget_reasoning(messages, 1)
    # In this API, an assistant's last message is over. The runner starts a turn after an empty one.
    if is_continued({"messages": messages}) and not body.get("continue_final_message", FLAG):
        messages.append({"role": "assistant", "content": [], "tool_calls": []})
    effort = _in_effect(body, items, "reasoning", "effort").get("effort", TEXT)
    chat = chat_options(exchange, messages, effort)
    if truncation := body.get("truncation", OneOf("auto", "disabled")):
        chat["dropOldTurns"] = truncation == "auto"
    scored = "message.output_text.logprobs" in body.get("include", List(TEXT, 0, 64), [])
    if (rivals := body.get("top_logprobs", RIVALS, 0)) or scored:
        chat["topLogprobs"] = rivals
    fields = _format(_in_effect(body, items, "text", "format").nested("format"))
    if "max_output_tokens" in body:
        fields["max_tokens"] = body.get("max_output_tokens", COUNT)
    return chat | tools.read(items), fields
