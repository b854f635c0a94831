"""Cache scopes, which keep callers from learning of each other: see `LlamaRunner.scoped`."""

import hashlib
from contextvars import ContextVar

checking_for: ContextVar[str] = ContextVar("llamarunner.checking_for", default="")
"""The scope whose options are being checked, for the caches that checking uses."""


def narrowed(scope: str, name: str) -> str:
    """A scope is a hash, so it has a fixed length and does not show the key that it came from."""
    return hashlib.sha256(f"{scope}:{name}".encode(errors="surrogatepass")).hexdigest()[:32]
