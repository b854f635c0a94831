"""A Messages request as chat options."""

from itertools import takewhile
from typing import Any

from ..._errors import refusal
from ..._options.rules import List, OneOf
from .._http.exchange import Exchange
from .._http.fields import COUNT, OBJECT, TEXT, Fields
from .._requests.conversation import chat_options
from .._requests.transcript import forget_reasoning
from .history import History
from .tools import read_tools

Json = dict[str, Any]

_THINKING = OneOf("enabled", "adaptive", "between_tools", "disabled")
# They are for Anthropic's accounts, machines and other models, and cannot change an answer here.
_WITHOUT_EFFECT = (
    *("billing_policy", "cache_control", "diagnostics", "fallback_credit_token"),
    *("fallbacks", "inference_geo", "server_timeout_minutes", "speed", "user_profile_id"),
    *("workspace_id", "metadata", "service_tier"),
)


def _thinks(exchange: Exchange, messages: list[Json]) -> bool:
    """Thinking is off unless asked for, as clients then expect the first block to be text."""
    body = exchange.body
    arguments = exchange.spec.chat_template_kwargs | body.get("chat_template_kwargs", OBJECT, {})
    usual = "enabled" if arguments.get("enable_thinking") else "disabled"
    kind: str = body.nested("thinking").get("type", _THINKING, usual)
    if kind != "between_tools":
        return kind != "disabled"
    since = takewhile(lambda message: message["role"] != "assistant", reversed(messages))
    return any(message["role"] == "tool" for message in since)


def shows_thinking(body: Fields, chat: Json) -> bool:
    is_omitted = body.nested("thinking").get("display", TEXT) == "omitted"
    return chat["templateArgs"]["enable_thinking"] and not is_omitted


def _edit_context(body: Fields, messages: list[Json]) -> None:
    """Claude Code sends the edit that is supported with every request."""
    for edit in body.nested("context_management").nested_list("edits"):
        if not (kind := edit.require("type", TEXT)).startswith("clear_thinking_"):
            raise refusal(edit.path("type"), f"{kind[:100]} is not supported; use drop_old_turns")
        if edit.get("keep") != "all" and edit.nested("keep").get("type") != "all":
            forget_reasoning(messages, edit.nested("keep").get("value", COUNT, 1))


def read_chat(exchange: Exchange) -> Json:
    body = exchange.body
    body.refuse_if_set("mcp_servers", "the client has to call its own tools")
    body.pick(*_WITHOUT_EFFECT)
    body.nested("thinking").get("block_binding")  # no block is signed
    history = History(exchange)
    messages = history.read()
    _edit_context(body, messages)
    effort = body.nested("output_config").get("effort", TEXT)
    chat = chat_options(exchange, messages, history.effort or effort)
    chat["templateArgs"] = (chat["templateArgs"] or {}) | {
        "enable_thinking": _thinks(exchange, messages)
    }
    chat["reasoningBudget"] = body.nested("thinking").get("budget_tokens", COUNT)
    return chat | read_tools(exchange, history.tool_changes)


def read_generation_fields(body: Fields) -> Json:
    for name in ("n", "n_cmpl"):
        body.refuse_if_set(name, "a message has one reply", 1)
    body.refuse_if_set("container", "the server runs no code and no skills")
    body.refuse_if_set("compaction", "ask the model for a summary")
    body.refuse_if_set("thread", "send the whole conversation")
    body.refuse_if_set("resumption", "send the reply back to continue it", {"type": "disabled"})
    body.nested("output_config").refuse_if_set("task_budget", "use max_tokens")
    fields = {"stop": body.get("stop_sequences", List(TEXT, 0, 256))}
    config = body.nested("output_config")
    for holder, name in ((config, "format"), (body, "output_format")):
        if name in holder:
            wanted = holder.nested(name)
            wanted.require("type", OneOf("json_schema"))
            fields["json_schema"] = wanted.require("schema", OBJECT)
    return {name: value for name, value in fields.items() if value is not None}
