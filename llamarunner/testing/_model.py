"""A backend that answers from a script. Each word is a token."""

import re
import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from .. import types
from .._backends.interface import RawReply
from .._backends.source import OpenedSource
from .._errors import ModelError
from .._native import Doorbell
from ._script import Asked, FakeReply, Script, Vectors

_WORD = re.compile(r"\s*\S+|\s+")
_DIMENSIONS = 256
_CONTEXT = 8192


def _blank(kind: Any, **known: Any) -> Any:
    """A struct whose other fields are zero or empty."""

    def empty(inner: Any) -> Any:
        return _blank(inner) if hasattr(inner, "__struct_fields__") else inner()

    required = (each for each in msgspec.structs.fields(kind) if each.required)
    return kind(**{each.name: empty(each.type) for each in required} | known)


def _bag_of_words(text: str) -> NDArray[np.float32]:
    """Texts that share words are near each other."""
    places = [zlib.crc32(word.encode()) % _DIMENSIONS for word in re.findall(r"\w+", text.lower())]
    return np.bincount(places or [0], minlength=_DIMENSIONS).astype(np.float32)


def _last(result: object, blob: bytearray | None = None) -> RawReply:
    return msgspec.json.encode(result), blob, True


class _Answered:
    """A channel whose replies are all there."""

    def __init__(self, *replies: RawReply | Exception) -> None:
        self._replies = deque(replies)

    def poll(self) -> RawReply | None:
        if isinstance(reply := self._replies.popleft() if self._replies else None, Exception):
            raise reply
        return reply

    def watch(self, doorbell: Doorbell, ticket: int, /) -> None:
        doorbell.ring(ticket)

    def cancel(self) -> None:
        self._replies.clear()


class FakeModel:
    pid = None

    def __init__(self, script: Script, vectors: Vectors | None) -> None:
        self.asked: list[Asked] = []
        self._script = script
        self._vectors = vectors
        self._tokens: dict[str, int] = {}
        self._calls_made = 0

    def loading(self) -> _Answered:
        return _Answered(_last(None))

    close = loading

    def submit(
        self, method: str, params: bytes, source: OpenedSource | None, scope: str = ""
    ) -> _Answered:
        asked = Asked(method, msgspec.json.decode(params))
        if method in ("createChatStream", "createGenerationStream"):
            # With no time, a stream only checks its options.
            is_trial = asked.options.get("maxDurationMs") == 0
            reply = FakeReply(finish_reason="time") if is_trial else self.reply_to(asked)
            return _Answered(*self._stream(asked, reply))
        if method in ("embed", "rerank"):
            self.asked.append(asked)
        if answer := getattr(self, f"_answer_{method.lower()}", None):
            return _Answered(answer(asked.options))
        return _Answered(ModelError(f"a FakeRunner cannot {method}"))

    def reply_to(self, asked: Asked) -> FakeReply:
        self.asked.append(asked)
        return self._script.next_reply(asked)

    def _tokenized(self, text: str) -> list[int]:
        return [self._tokens.setdefault(word, len(self._tokens)) for word in _WORD.findall(text)]

    def _formatted(self, options: dict[str, Any]) -> str:
        messages = options.get("messages", ())
        return "".join(
            f"{each['role']}: {Asked('', {'messages': [each]}).prompt}\n" for each in messages
        )

    def _stream(self, asked: Asked, reply: FakeReply) -> Iterator[RawReply | Exception]:
        def chunk(piece: str, phase: Any = "generation", **more: Any) -> RawReply:
            facts: Any = {"tokens": self._tokenized(piece), "isPhaseCompleted": False} | more
            whole = types.LlamaChatResponse(piece=piece, phase=phase, **facts)
            return msgspec.json.encode(whole), None, bool(whole.finishReason)

        prompt, words = self._formatted(asked.options) or asked.prompt, _WORD.findall(reply.text)
        if 0 <= (limit := asked.options.get("maxGeneratedTokens", -1)) < len(words):
            words, reply = words[:limit], replace(reply, calls=(), finish_reason="length")
        if reply.error and not words:
            yield reply.error
        counts = {"promptTokens": len(self._tokenized(prompt)), "cachedTokens": 0}
        progress = types.LlamaPromptProgress(**counts)
        yield chunk(prompt, "prompt", isPhaseCompleted=True, progress=progress)
        if reply.reasoning:
            yield chunk("", reasoning=reply.reasoning)
        yield from map(chunk, words)
        for index, call in enumerate(reply.calls):
            self._calls_made += 1
            facts = {"id": f"call_{self._calls_made}", "name": call.name}
            delta = types.LlamaToolCallDelta(index=index, arguments=call.arguments, **facts)
            yield chunk("", toolCalls=[delta])
        yield reply.error or chunk(
            "",
            isPhaseCompleted=True,
            finishReason="tool-calls" if reply.calls else reply.finish_reason,
            usage=types.LlamaUsage(generatedTokens=len(words), **counts),
            timings=_blank(types.LlamaTimings),
        )

    def _embedded(self, texts: list[str], *, normalize: bool = True) -> NDArray[np.float32]:
        find = self._vectors or _bag_of_words
        if not callable(find):
            for missing in (text for text in texts if text not in find):
                raise AssertionError(f"the fake has no vector for {missing!r}")
            find = find.__getitem__
        rows = np.array([find(text) for text in texts], np.float32)
        lengths = np.linalg.norm(rows, axis=-1, keepdims=True) if normalize else 1
        return np.asarray(rows / np.where(lengths, lengths, 1), np.float32)

    def _answer_embed(self, options: dict[str, Any]) -> RawReply:
        rows = self._embedded(options["inputs"], normalize=options.get("normalize", True))
        return _last(_blank(types.LlamaArray, shape=list(rows.shape)), bytearray(rows.tobytes()))

    def _answer_rerank(self, options: dict[str, Any]) -> RawReply:
        query, *documents = self._embedded([options["query"], *options["documents"]])
        scored = [
            types.LlamaRanking(index=at, score=float(query @ row))
            for at, row in enumerate(documents)
        ]
        best = sorted(scored, key=lambda each: -each.score)[: options.get("topN")]
        return _last(_blank(types.LlamaRankings, rankings=best))

    def _answer_formatchat(self, options: dict[str, Any]) -> RawReply:
        return _last(_blank(types.LlamaFormattedChat, text=self._formatted(options)))

    def _answer_tokenize(self, options: dict[str, Any]) -> RawReply:
        return _last(self._tokenized(options["text"]))

    def _answer_detokenize(self, options: dict[str, Any]) -> RawReply:
        words = list(self._tokens)
        return _last("".join(words[token] for token in options["tokens"]))

    def _answer_metrics(self, _: object) -> RawReply:
        return _last(_blank(types.LlamaMetrics))

    def _answer_info(self, _: object) -> RawReply:
        context = _blank(types.LlamaContextInfo, nCtx=_CONTEXT, nCtxTotal=_CONTEXT, nSeqMax=1)
        facts = {"architecture": "fake", "description": "fake", "chatTemplate": "fake"}
        sizes = {"nEmbd": _DIMENSIONS, "nCtxTrain": _CONTEXT, "nVocab": 2**20}
        sizes["maxInputTokens"] = _CONTEXT
        return _last(_blank(types.LlamaInfo, context=context, canGenerate=True, **facts, **sizes))
