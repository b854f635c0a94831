"""The base of every result type."""

from typing import Any

import msgspec


class Record(msgspec.Struct, omit_defaults=True):
    """Reads as attributes, and also like a dictionary, in either spelling."""

    def keys(self) -> tuple[str, ...]:
        return self.__struct_fields__

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self._has(key) and getattr(self, key) is not None

    def __getitem__(self, key: str) -> Any:
        if not isinstance(key, str) or not self._has(key):
            raise KeyError(key)
        return getattr(self, key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def _has(self, key: str) -> bool:
        return key in self.__struct_fields__ or isinstance(getattr(type(self), key, None), property)
