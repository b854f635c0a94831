"""Tokenizes what a pipeline or a subclass builds, and keeps users' marker text as text.

A builder returns one prompt, in which its own markers look like those inside messages. So when
messages hold markers, it runs again with a guard in each, as `formatChat` writes them.
"""

import reprlib
import secrets
from collections.abc import Awaitable, Callable
from numbers import Integral

from kani.models import ChatMessage, ChatRole, MessagePart
from kani.parts.text import TextPart

from ..._errors import refusal
from ..._runner.runner import LlamaRunner
from .._loading import Loaded

Builder = Callable[[list[ChatMessage]], Awaitable[object]]

_GUARD = "\ufdd0"


def _text_of(part: MessagePart | str) -> str:
    return str(part) if isinstance(part, str | TextPart) else ""


def _is_from_outside(message: ChatMessage) -> bool:
    # A reply may hold control tokens that the model wrote, and that a parser relies on.
    return message.role is not ChatRole.ASSISTANT


def _random_digits() -> str:
    """A placeholder of digits, which survives any escaping or change of case."""
    return f"{secrets.randbits(96):030}"


async def _guarded_texts(runner: LlamaRunner, messages: list[ChatMessage]) -> dict[str, str]:
    """For each text that holds a marker, that text with its guards."""
    parts = (part for message in filter(_is_from_outside, messages) for part in message.parts)
    texts, fence = list(map(_text_of, parts)), _random_digits()
    shown = await runner.formatChat(
        {
            "messages": [{"role": "user", "content": fence.join(["", *texts, ""])}],
            "chatTemplate": "{% for message in messages %}{{ message.content }}{% endfor %}",
        }
    )
    pairs = zip(texts, shown.split(fence)[1:], strict=False)
    return {text: guarded for text, guarded in pairs if _GUARD in guarded}


def _with_guards(message: ChatMessage, guarded: dict[str, str], guard: str) -> ChatMessage:
    def replaced(text: str) -> str:
        return guarded.get(text, text).replace(_GUARD, guard)

    def rewritten(part: MessagePart | str) -> MessagePart | str:
        if isinstance(part, TextPart):
            return part.model_copy(update={"content": replaced(part.content)})
        return replaced(part) if isinstance(part, str) else part

    content = message.content
    if content is None or not _is_from_outside(message):
        return message
    parts = replaced(content) if isinstance(content, str) else list(map(rewritten, content))
    return message.model_copy(update={"content": parts})


async def with_bos(loaded: Loaded, formatted: str) -> str:
    """A template's prompt with its BOS written out, where a subclass's edit cannot lose it."""
    token = loaded.info.specialTokens.bos
    if token is None or not loaded.info.addsBos:
        return formatted
    bos = await loaded.runner.detokenize([token])
    return formatted if formatted.startswith(bos) else bos + formatted


async def built_tokens(
    runner: LlamaRunner, build: Builder, messages: list[ChatMessage]
) -> list[int]:
    prompt = await build(messages)
    if guarded := await _guarded_texts(runner, messages):
        # A guard might be escaped on its way, or be taken for the user's own by `formatChat`.
        guard = _random_digits() if isinstance(prompt, str) else _GUARD
        prompt = await build([_with_guards(message, guarded, guard) for message in messages])
        prompt = prompt.replace(guard, _GUARD) if isinstance(prompt, str) else prompt
    if isinstance(prompt, list) and all(isinstance(token, Integral) for token in prompt):
        return prompt
    if not isinstance(prompt, str):
        shown = reprlib.repr(prompt)
        raise refusal("build_prompt", f"must give a str or a list of token ids, got {shown}")
    # As with LlamaCppEngine, the builder writes the BOS.
    return await runner.tokenize(prompt, {"addBosAndEos": False})
