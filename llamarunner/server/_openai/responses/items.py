"""A Responses request's input items as messages."""

from typing import Any

from ...._options.messages import as_parts
from ...._options.rules import OneOf
from ..._http.exchange import Exchange
from ..._http.fields import TEXT, Fields
from ..._requests.attachments import inline_media, note
from ..._requests.parts import BOOKKEEPING, described, field_by_field, parts_in, result_in
from ..._requests.transcript import Transcript
from .tools import flat_name

Json = dict[str, Any]

_ROLES = OneOf("user", "assistant", "system", "developer")
_OTHER_CALLS = ("program", "mcp_list_tools", "mcp_approval_request")
# A call that the provider ran holds its own result, in one of these.
_RESULTS = ("output", "outputs", "result", "results", "tools")


def _reasoning(item: Fields) -> str:
    def text_of(name: str) -> str:
        parts = item.nested_list(name)
        return "\n".join(part.require("text", TEXT) for part in parts if part.require("type"))

    item.get("encrypted_content")
    content, summary = text_of("content"), text_of("summary")
    return content or summary


def _results(exchange: Exchange, item: Fields) -> list[Json]:
    parts = []
    if item.get("type") == "image_generation_call" and "result" in item:
        parts.append(inline_media(exchange, item.place, "image", item.get("result", TEXT)))
    elif item.get("type") == "tool_search_output":  # they are offered, so their names will do
        names = [
            tool.get("name", TEXT) or tool.get("type", TEXT) for tool in item.nested_list("tools")
        ]
        parts += as_parts("Found: " + (", ".join(filter(None, names)) or "nothing"))
    else:
        for name in _RESULTS:
            parts += result_in(exchange, item, name)
    if errors := described(exchange, item.path("error"), "content", item.get("error")):
        return [*parts, *as_parts("Error:"), *errors]
    return parts or as_parts("Error" if item.get("status") == "failed" else [])


def _add_call(exchange: Exchange, item: Fields, kind: str, transcript: Transcript) -> None:
    """Add a call to one of OpenAI's built-in tools, as if it were a function's."""
    call_id = item.get("call_id", TEXT) or item.get("id", TEXT, "")
    results = _results(exchange, item)
    is_answered_later = "call_id" in item or kind in ("mcp_approval_request", "tool_search_call")
    if not results and not is_answered_later:
        results = [note(exchange, item.place, "The result", "the client did not send it")]
    name = flat_name(item, item.get("server_label", TEXT)) if "name" in item else None
    arguments = item.get("arguments")
    if not isinstance(arguments, str | dict):
        arguments = item.pick("arguments") | item.pick_unread()
    else:
        name = name or item.get("action", TEXT)
    transcript.call(call_id, name or kind.removesuffix("_call"), arguments)
    if results:
        transcript.result(call_id, results)


def _add_result(exchange: Exchange, item: Fields, transcript: Transcript) -> None:
    ids = [item.get(name, TEXT) for name in ("call_id", "approval_request_id")]
    # This kind has its call's id as its own.
    ids += [item.get("id", TEXT)] if item.get("type") == "local_shell_call_output" else []
    name = flat_name(item) if "name" in item else None
    item.get("namespace")
    parts = _results(exchange, item)
    parts += described(exchange, item.place, "content", item.pick_unread())
    transcript.result(next(filter(None, ids), ""), parts, name)


def add_item(exchange: Exchange, item: Fields, transcript: Transcript) -> None:
    kind = item.get("type", TEXT, "message")
    item.pick(*BOOKKEEPING, "status")
    if kind == "message":
        item.require("content")
        transcript.say(item.require("role", _ROLES), parts_in(exchange, item, "content"))
    elif kind == "reasoning":
        transcript.think(_reasoning(item))
    elif kind == "function_call":
        arguments = item.require("arguments", TEXT)
        transcript.call(item.get("call_id", TEXT, ""), flat_name(item), arguments)
    elif kind.endswith("_call") or kind in _OTHER_CALLS:
        _add_call(exchange, item, kind, transcript)
    elif kind.endswith("_output") or kind == "mcp_approval_response":
        _add_result(exchange, item, transcript)
    elif kind == "item_reference":  # the store has forgotten it
        if not item.require("id", TEXT).startswith("rs_"):  # few templates show past reasoning
            reason = "the server no longer has it"
            transcript.say("assistant", [note(exchange, item.place, "An earlier reply", reason)])
    elif kind == "configuration_update":
        item.nested("reasoning").get("experimental")  # a reply has no deadline
    elif kind not in ("additional_tools", "compaction_trigger"):
        transcript.say("user", field_by_field(exchange, item))
