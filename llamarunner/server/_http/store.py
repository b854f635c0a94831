"""What recent responses said, for the requests that refer to them."""

import threading
from collections import OrderedDict
from typing import Any

import msgspec

MAX_STORED_BYTES = 64 * 2**20
_BYTES_AROUND_ENTRY = 256


class ResponseStore:
    """JSON by its id, in memory. The least recently used goes first. Any thread may use it."""

    def __init__(self, capacity: int = MAX_STORED_BYTES) -> None:
        self.capacity = capacity
        self._lock = threading.Lock()
        self._entries = OrderedDict[str, bytes]()
        self._size = 0

    def put(self, key: str, encoded: bytes) -> None:
        """`key` is new."""
        with self._lock:
            self._entries[key] = encoded
            self._size += len(encoded) + _BYTES_AROUND_ENTRY
            while self._size > self.capacity:
                self._size -= len(self._entries.popitem(last=False)[1]) + _BYTES_AROUND_ENTRY

    def get(self, key: str) -> Any:
        """None if it is not there."""
        with self._lock:
            if (encoded := self._entries.get(key)) is None:
                return None
            self._entries.move_to_end(key)
        return msgspec.json.decode(encoded)
