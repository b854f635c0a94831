"""The JSON-lines protocol. docs/protocol.md describes it."""

import os
from collections.abc import Mapping
from typing import Any

from .._runner import LlamaRunner


async def serve_stdio(runner: LlamaRunner, *, defaults: Mapping[str, Any] | None = None) -> None:
    """Serve until input ends and its work is done, or until stdout is closed.

    `defaults` are request fields, as `translate_fields` takes them.
    """
    raise NotImplementedError


async def serve_socket(
    runner: LlamaRunner, path: str | os.PathLike[str], *, defaults: Mapping[str, Any] | None = None
) -> None:
    """Serve a Unix socket until cancelled, then remove it. Raises `OSError` if it cannot bind."""
    raise NotImplementedError
