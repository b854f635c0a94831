"""What recent responses said, for the requests that refer to them."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

MAX_STORED_BYTES = 64 * 2**20
_BYTES_AROUND_ENTRY = 512


class _Entry(NamedTuple):
    encoded: bytes
    response_id: str


class ResponseStore:
    """Each caller's JSON by its id. The least recently used goes first. Any thread may use it."""

    def __init__(self, capacity: int = MAX_STORED_BYTES) -> None:
        self.capacity = capacity
        self._lock = threading.Lock()
        self._entries = OrderedDict[tuple[str, str], _Entry]()
        self._size = 0

    def _remove(self, key: tuple[str, str]) -> None:
        self._size -= len(self._entries.pop(key).encoded) + _BYTES_AROUND_ENTRY

    def put(self, caller: str, response_id: str, parts: Mapping[str, bytes]) -> None:
        """`parts` are the response and its items, by their ids, which are new."""
        with self._lock:
            for part_id, encoded in parts.items():
                self._entries[caller, part_id] = _Entry(encoded, response_id)
                self._size += len(encoded) + _BYTES_AROUND_ENTRY
            while self._size > self.capacity:
                self._remove(next(iter(self._entries)))

    def get(self, caller: str, part_id: str) -> Any:
        """None if it is not there."""
        with self._lock:
            if (entry := self._entries.get((caller, part_id))) is None:
                return None
            self._entries.move_to_end((caller, part_id))
        return msgspec.json.decode(entry.encoded)

    def delete(self, caller: str, response_id: str) -> bool:
        """Delete a response and its items. False if none of it was there."""
        with self._lock:
            found = [
                key
                for key, entry in self._entries.items()
                if entry.response_id == response_id and key[0] == caller
            ]
            for key in found:
                self._remove(key)
        return bool(found)
