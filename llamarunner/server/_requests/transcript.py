"""Makes messages from a history in which reasoning, calls and results are items of their own."""

from typing import Any

from ..._options.messages import as_parts
from .parts import on_own_lines

Json = dict[str, Any]


def past_call(name: Any, arguments: Any) -> Json:
    """The `function` of a call. A stream that was cut short may have left it without a name."""
    name = (name[:256] or "unnamed") if isinstance(name, str) else name
    return {"name": name, "arguments": arguments}


def forget_reasoning(messages: list[Json], turns: int) -> None:
    """Drop the reasoning of all but the last `turns` turns. A user's message starts a turn."""
    for message in reversed(messages):
        if turns <= 0:
            message.pop("reasoning", None)
        turns -= message["role"] == "user"


class Transcript:
    def __init__(self) -> None:
        self._messages: list[Json] = []
        self._names: dict[str, str | None] = {}
        self._is_turn_open = False

    def finish(self) -> list[Json]:
        for message in self._messages:
            on_own_lines(message["content"])
        return self._messages

    def _add(self, role: str, parts: list[Json], **more: Any) -> None:
        self._messages.append({"role": role, "content": parts, **more})
        self._is_turn_open = role == "assistant"

    def start_turn(self) -> None:
        """The assistant's next items make a new message."""
        self._add("assistant", [], tool_calls=[])

    def _turn(self) -> Json:
        if not self._is_turn_open:
            self.start_turn()
        return self._messages[-1]

    def say(self, role: str, parts: list[Json]) -> None:
        if role == "assistant":
            self._turn()["content"] += parts
        else:
            self._add(role, parts)

    def think(self, text: str) -> None:
        turn = self._turn()
        turn["reasoning"] = "\n\n".join(filter(None, (turn.get("reasoning"), text))) or None

    def call(self, call_id: str, name: str, arguments: Any) -> None:
        function = past_call(name, arguments)
        # An id that calls of two tools share says nothing of a result's tool.
        is_clear = call_id and self._names.get(call_id, function["name"]) == function["name"]
        self._names[call_id] = function["name"] if is_clear else None
        self._turn()["tool_calls"].append({"id": call_id, "function": function})

    def result(self, call_id: str, parts: list[Json], name: str | None = None) -> None:
        """The runner finds its call, by the id or else by the name."""
        name = name or self._names.get(call_id)
        self._add("tool", parts or as_parts(""), toolCallId=call_id, name=name)
