"""A Messages request's `system` and `messages`."""

import re
from typing import Any

from ..._errors import refusal
from ..._options.messages import as_parts
from ..._options.rules import OneOf
from .._http.exchange import Exchange
from .._http.fields import FLAG, LIST, OBJECT, TEXT, TEXT_OR_LIST, Fields
from .._requests.parts import BOOKKEEPING, field_by_field, parts_in, read_part, result_in
from .._requests.transcript import Transcript

Json = dict[str, Any]

_ROLES = OneOf("user", "assistant", "system")
# Claude Code starts its system prompt with a line that changes in every request, and that would
# leave nothing for the prefix cache.
_BILLING_LINE = re.compile(r"x-anthropic-billing-header:( \w+=[^;\s]*;)*\s*")


class History:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._transcript = Transcript()
        self.tool_changes: list[Fields] = []
        """The blocks that add or remove a tool, in order."""
        self.effort: str | None = None
        """As the last system message with one has it."""

    def read(self) -> list[Json]:
        body = self._exchange.body
        self._add_system()
        if not body.require("messages", LIST):
            raise refusal("messages", "must not be empty")
        messages = body.nested_list("messages")
        asked = [at for at, message in enumerate(messages) if message.get("role") == "user"]
        for at, message in enumerate(messages):
            self._add_message(message, is_past=bool(asked) and at < asked[-1])
        return self._transcript.finish()

    def _add_system(self) -> None:
        parts = parts_in(self._exchange, self._exchange.body, "system")
        if parts and (billing := _BILLING_LINE.match(parts[0].get("text", ""))):
            parts[0]["text"] = parts[0]["text"][billing.end() :]
        if parts := [part for part in parts if part.get("text") != ""]:
            self._transcript.say("system", parts)

    def _add_result(self, block: Fields) -> None:
        block.get("toolset_name")
        parts, status = result_in(self._exchange, block, "content"), block.get("status", TEXT)
        has_failed = block.get("is_error", FLAG) or status == "failed"
        if label := "Error: " if has_failed else "Still running: " if status == "running" else "":
            is_text = parts and parts[0]["type"] == "text"
            parts = as_parts(label + (parts.pop(0)["text"] if is_text else "")) + parts
        self._transcript.result(block.require("tool_use_id", TEXT), parts)

    def _add_block(self, role: str, block: Fields) -> list[Json]:
        """Returns the block's content parts, unless it is a call, a result or a thought."""
        kind = block.get("type", TEXT, "")
        block.pick(*BOOKKEEPING)
        if kind.endswith("tool_result"):
            self._add_result(block)
        elif kind.endswith("tool_use") and role == "assistant":
            family = block.get("server_name", TEXT) or block.get("toolset_name", TEXT)
            name = "__".join(filter(None, (family, block.require("name", TEXT))))
            self._transcript.call(block.require("id", TEXT), name, block.require("input", OBJECT))
        elif kind == "thinking" and role == "assistant":
            self._transcript.think(block.get("thinking", TEXT, ""))
        elif kind in ("tool_addition", "tool_removal"):
            self.tool_changes.append(block)
        elif kind in ("redacted_thinking", "fallback"):
            block.pick_unread()  # they hold no words
        elif kind == "compaction":
            block.get("encrypted_content")
            self.tool_changes += block.nested_list("tool_changes")
            return field_by_field(self._exchange, block) if "content" in block else []
        else:
            return read_part(self._exchange, block)
        return []

    def _add_message(self, message: Fields, *, is_past: bool) -> None:
        """Results are blocks of a message here, but messages of their own to a template."""
        role = message.require("role", _ROLES)
        self.effort = message.nested("output_config").get("effort", TEXT, self.effort)
        is_cleared = message.get("clear_at", TEXT) == "next_user_message" and is_past
        if role != "system":
            message.require("content")
        if role == "assistant":
            self._transcript.start_turn()
        given = message.get("content", TEXT_OR_LIST, [])
        blocks = [] if isinstance(given, str) else message.nested_list("content")
        said = as_parts(given) if isinstance(given, str) else []
        for block in blocks:
            said += self._add_block(role, block)
            if said and role == "assistant":  # its place among hosted tools' results matters
                self._transcript.say(role, said)
                said = []
        if (said or (role == "user" and not blocks)) and not is_cleared:
            self._transcript.say(role, said)
