"""Does at import what would otherwise open a file later, when a sandbox may forbid it."""

import codecs
import contextlib
import sys
from importlib import import_module

from .._host.allocator import settle_malloc


def preload() -> None:
    # anyio imports its half of an event loop on first use. Trio's would make us import trio.
    for loop in ("asyncio", "trio") if sys.modules.get("trio") else ("asyncio",):
        with contextlib.suppress(ImportError):
            import_module(f"anyio._backends._{loop}")
    import_module("llamarunner._options.schemas")
    for name in ("utf-16-le", "utf-16-be", "utf-32-le"):
        codecs.lookup(name)
    settle_malloc()
