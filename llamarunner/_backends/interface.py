"""What `LlamaRunner` needs of a backend. Nothing here blocks."""

from typing import Protocol

from typing_extensions import Buffer

from .._native import Doorbell
from .source import OpenedSource

RawReply = tuple[bytes, Buffer | None, bool]
"""JSON, the bytes that go with it, and whether it is the call's last reply."""


class Channel(Protocol):
    """The replies to one call. Any thread may use it, and so may a finalizer."""

    def poll(self) -> RawReply | None:
        """The next reply, if it has come. Raises the call's `LlamaError` in its turn."""

    def watch(self, doorbell: Doorbell, ticket: int, /) -> None:
        """Ring once, as soon as there is something to poll or the call is cancelled."""

    def cancel(self) -> None: ...


class Backend(Protocol):
    """One model, which starts loading when the backend is made. Dropping it closes it."""

    @property
    def pid(self) -> int | None:
        """The process that holds the model, once there is one."""

    def loading(self) -> Channel:
        """Answered when the model is ready."""

    def submit(
        self, method: str, params: bytes, source: OpenedSource | None, scope: str = ""
    ) -> Channel:
        """`params` is validated JSON. Any thread may submit, once the model is ready."""

    def close(self) -> Channel:
        """Fail what is unfinished. Answered when everything has been freed."""
