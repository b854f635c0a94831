"""Runs one request. Each function sends the lines before the last, and returns the last."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from .._backends.stream import GenerationStream
from .._errors import LlamaError, refusal
from .._fields.server import FIELD_NAMES, translate_fields
from .._loop.preparation import prepare
from .._options import METHODS, tables
from .._options.media import from_base64
from .._options.rules import Boolean, Text, hint
from .._runner.runner import LlamaRunner
from ..types import LlamaChatResponse
from .requests import VERSION

Members = dict[str, Any]
Send = Callable[[Members], Awaitable[None]]

_CHAT_KEYS = {
    spelling: key.name
    for key in tables.LlamaFormatChatOptions.keys
    for spelling in key.spellings
    if key.name != "addAssistant"
} | {"chat_template_kwargs": "templateArgs"}
_CHAT_KEYS |= dict.fromkeys(("dropOldTurns", "drop_old_turns"), "dropOldTurns")
_OWN_FIELDS = ("prompt", "stream", "return_tokens")
METHOD_NAMES = {
    **{name: name for name in METHODS},
    **tables.METHOD_SPELLINGS,
    **dict.fromkeys(("saveStateFile", "save_state_file"), "saveStateFile"),
    "protocol": "protocol",
}
_TEXT = Text(0, 2**31)


class InvalidRequestError(LlamaError):
    code = "invalid-request"


class UnknownMethodError(LlamaError):
    code = "unknown-method"


def _refuse_unknown(names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        raise refusal(name[:100], "unknown field" + hint(name, known))


def _content(chunk: LlamaChatResponse, with_tokens: bool) -> Members | None:
    extras = {
        "tokens": with_tokens and chunk.tokens,
        "logprobs": chunk.logprobs,
        "reasoning": chunk.reasoning,
        "toolCalls": chunk.toolCalls,
    }
    members = {"content": chunk.piece} | {name: value for name, value in extras.items() if value}
    return members if chunk.phase == "generation" and any(members.values()) else None


async def _complete(
    runner: LlamaRunner, fields: Members, defaults: Mapping[str, Any], send: Send
) -> Members:
    options: Any
    metadata = (await runner.info()).metadata
    options, given = await translate_fields(runner, fields, defaults, metadata)
    rest = {name.replace("-", "_"): value for name, value in given.items() if value is not None}
    is_chat = "messages" in rest
    known = (*_OWN_FIELDS, *_CHAT_KEYS)
    _refuse_unknown((name for name in rest if name not in known), (*known, *FIELD_NAMES))
    if is_chat == ("prompt" in rest):
        raise InvalidRequestError("expected exactly one of prompt, messages and method")
    if not Boolean().check(rest.pop("stream", True), "stream"):
        options["minOutputBufferSize"] = 2**31 - 1
    with_tokens = Boolean().check(rest.pop("return_tokens", False), "return_tokens")
    for name, value in rest.items():
        if name != "prompt" and not is_chat:
            raise refusal(name, "needs messages, not prompt")
        options[_CHAT_KEYS.get(name, name)] = value

    create = runner.createChatStream if is_chat else runner.createGenerationStream
    async with create(options) as stream:
        async for chunk in stream:
            if members := _content(chunk, with_tokens):
                await send(members)
    summary = ("finishReason", "stopString", "usage", "droppedMessages", "timings")
    return {name: chunk[name] for name in summary if name in chunk}


async def _data(fields: Members) -> str | bytes:
    if ("blob" in fields) == ("path" in fields):
        raise InvalidRequestError("this method takes its data as exactly one of blob and path")
    if "path" in fields:
        return str(_TEXT.check(fields["path"], "path"))
    blob = await prepare(lambda: _TEXT.check(fields["blob"], "blob"))
    try:
        return await prepare(lambda: from_base64(blob))
    except ValueError:
        raise refusal("blob", "is not base64") from None


async def _save_state_file(runner: LlamaRunner, params: Any, path: object) -> None:
    destination = _TEXT.check(path, "path")
    try:
        await runner.saveStateFile(params, destination)
    except LlamaError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise refusal("path", f"{destination} cannot be written: {reason}") from error


async def _stream(stream: GenerationStream, send: Send) -> Members:
    async with stream:
        while (chunk := await anext(stream)).finishReason is None:
            await send({"result": chunk})
    return {"result": chunk}


async def _call(runner: LlamaRunner, fields: Members, send: Send) -> Members:
    spelling = _TEXT.check(fields["method"], "method")
    if (name := METHOD_NAMES.get(spelling)) is None:
        raise UnknownMethodError(f"no method {spelling[:100]}{hint(spelling, METHOD_NAMES)}")
    takes_blob = name in METHODS and METHODS[name].takes_blob
    data = ("path", "blob") if takes_blob else ("path",) if name == "saveStateFile" else ()
    known = ("method", "params", *data)
    _refuse_unknown((key for key in fields if key not in known), known)
    params = fields.get("params", {})

    if name == "protocol":
        return {"result": {"version": VERSION, "methods": sorted(set(METHOD_NAMES.values()))}}
    if name == "saveStateFile":
        await _save_state_file(runner, params, fields.get("path"))
        return {"result": None}
    if name == "initialize":
        await runner.initialize(params, await _data(fields))
        return {"result": None}
    if METHODS[name].streams:
        return await _stream(getattr(runner, name)(params), send)
    result, blob = await runner.call(name, params, await _data(fields) if takes_blob else None)
    return {"result": result} | ({} if blob is None else {"blob": memoryview(blob)})


async def answer(
    runner: LlamaRunner, fields: Members, defaults: Mapping[str, Any], send: Send
) -> Members:
    if (salt := fields.pop("cache_salt", None)) is not None:
        runner = runner.scoped(_TEXT.check(salt, "cache_salt"))
    if fields.get("method") is None:
        return await _complete(runner, fields, defaults, send)
    return await _call(runner, {k: value for k, value in fields.items() if value is not None}, send)
