"""Names a request's conversation, so that Ray's router sends all its turns to one replica.

The name depends only on the request, so any number of gateways agree without sharing anything.
Bodies are unchecked here: whatever is wrong with one is for the replica to say.
"""

import hashlib
from typing import Any

from ...server._http.bodies import encode

# A bare prompt does not show where its first turn ends. One shorter than this is cheap to reread.
_PROMPT_OPENING_BYTES = 2048


def _substance(part: Any) -> Any:
    """Without the wrapping, which some clients change from turn to turn."""
    return part.get("text", part) if isinstance(part, dict) else part


def _chat_opening(messages: list[Any]) -> list[Any]:
    """The messages up to the user's first, which every turn repeats and other chats lack."""
    parts: list[Any] = []
    for message in messages:
        if isinstance(message, dict):
            content = message.get("content")
            parts += content if isinstance(content, list) else [content]
            if message.get("role") == "user":
                break
    return [_substance(part) for part in parts]


def _opening(body: dict[str, Any]) -> bytes:
    if key := body.get("prompt_cache_key"):
        return encode(key)
    if chat := body.get("messages") or body.get("input"):
        parts = _chat_opening(chat) if isinstance(chat, list) else [chat]
        return encode([body.get("instructions"), *parts]) if parts else b""
    prompt = body.get("input_extra") or body.get("input_prefix") or body.get("prompt")
    return encode(prompt)[:_PROMPT_OPENING_BYTES] if prompt else b""


def conversation_of(body: object) -> str:
    """Empty if no cache can help, and then the router picks a replica at random."""
    opening = _opening(body) if isinstance(body, dict) else b""
    return hashlib.sha256(opening).hexdigest() if opening else ""
