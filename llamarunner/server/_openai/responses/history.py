"""A request's input items, with those that it only refers to filled in from the store."""

from typing import Any

from ...._errors import refusal
from ...._loop.preparation import encoded_in_blocks, spend
from ..._http.bodies import encode
from ..._http.exchange import Exchange
from ..._http.fields import FLAG, TEXT, TEXT_OR_LIST, Fields


class History:
    def __init__(self, exchange: Exchange) -> None:
        self._body, self._store = exchange.body, exchange.service.responses
        self._caller = exchange.caller
        self._most_bytes = exchange.settings.max_body_bytes
        self.is_stored = bool(self._store.capacity and self._body.get("store", FLAG, True))
        self._items: list[Any] = []
        self._recalled_bytes = 0

    def _recall(self, holder: Fields, name: str, kind: type) -> Any:
        """None if the store has no such thing."""
        found = self._store.get(self._caller, holder.require(name, TEXT))
        if not isinstance(found, kind):
            return None
        # Otherwise a small request could name one large item many times.
        size = len(encode(found))
        spend(size // 100)
        self._recalled_bytes += size
        if self._recalled_bytes > self._most_bytes:
            raise refusal(holder.path(name), f"makes the input over {self._most_bytes:,} bytes")
        return found

    def read(self) -> list[Fields]:
        body, self._recalled_bytes = self._body, 0
        earlier = []
        if body.get("previous_response_id"):
            earlier = self._recall(body, "previous_response_id", list)
        if earlier is None:
            reason = "is not among the recent responses; send the whole conversation as input"
            raise refusal("previous_response_id", reason)
        given = body.get("input", TEXT_OR_LIST, [])
        self._items = list(earlier)
        read = [Fields(each, f"previous_response_id[{at}]") for at, each in enumerate(earlier)]
        own = [{"role": "user", "content": given}] if isinstance(given, str) else given
        for at, item in enumerate(own):
            fields = Fields(item, f"input[{at}]", body.unread)
            is_bare_id = "id" in fields and not any(name in fields for name in ("type", "role"))
            if is_bare_id or fields.get("type") == "item_reference":
                fields.get("agent")
                forgotten = {"type": "item_reference", "id": fields.get("id")}
                item = self._recall(fields, "id", dict) or forgotten
                fields = Fields(item, f"input[{at}]")
            self._items.append(item)
            read.append(fields)
        return read

    def keep(self, response: dict[str, Any]) -> None:
        """Store a response. Nothing changes until the slow part is over, so it may be restarted."""
        items = bytes(encoded_in_blocks([*self._items, *response["output"]], 16, encode))
        parts = {response["id"]: items} | {item["id"]: encode(item) for item in response["output"]}
        self._store.put(self._caller, response["id"], parts)
