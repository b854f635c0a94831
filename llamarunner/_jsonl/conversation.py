"""One client's requests: those with an id run at once, the others one after another."""

import logging
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import anyio
import anyio.abc
import msgspec

from .._backends.wire import Failure
from .._errors import LlamaError
from .._loop.preparation import prepare
from .._options.media import base64_blocks
from .._options.rules import well_formed
from .._runner.runner import LlamaRunner
from .answers import Members, answer
from .client import Client
from .lines import Line, LineReader
from .requests import Cancellation, Refusal, Request, RequestId, parse

# Beyond either, input waits unread until requests finish.
MAX_UNFINISHED_REQUESTS = 2048
MAX_UNFINISHED_CHARACTERS = 256 * 2**20
_UNWRITTEN_LINES = 16

_logger = logging.getLogger("llamarunner.jsonl")


def _error(failure: Failure) -> Members:
    failure.message = well_formed(failure.message)
    failure.path = failure.path and well_formed(failure.path)
    return {"error": failure}


def _line_of(members: Members) -> bytes:
    if (blob := members.get("blob")) is None:
        return msgspec.json.encode(members) + b"\n"
    # A saved state can be gigabytes. Unlike the encoder, a join of bytes lets go of the GIL.
    opening = msgspec.json.encode({key: value for key, value in members.items() if key != "blob"})
    return b"".join([opening[:-1], b',"blob":"', *base64_blocks(blob), b'"}\n'])


class Conversation:
    def __init__(self, runner: LlamaRunner, defaults: Mapping[str, Any], client: Client) -> None:
        self._runner = runner
        self._defaults = defaults
        self._client = client
        self._running: dict[RequestId, anyio.CancelScope] = {}
        self._unfinished = self._unfinished_characters = 0
        self._progress = anyio.Event()
        # One task writes, so no cancellation can cut a line.
        self._output, self._unwritten = anyio.create_memory_object_stream[bytes](_UNWRITTEN_LINES)
        self._in_turn, self._waiting = anyio.create_memory_object_stream[
            tuple[Request | Refusal, int]
        ](math.inf)

    async def run(self) -> None:
        """Returns when the input has ended and is answered, or when the client has gone."""
        with self._output, self._unwritten, self._in_turn, self._waiting:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._serve, tasks.cancel_scope)
                async for line in self._unwritten:
                    if not await self._client.write(line):
                        break
                tasks.cancel_scope.cancel()
        if self._client.failure:
            raise self._client.failure

    async def _serve(self, everything: anyio.CancelScope) -> None:
        async def stop_when_gone() -> None:
            await self._client.gone()
            everything.cancel()

        async with anyio.create_task_group() as watch:
            async with anyio.create_task_group() as requests:
                requests.start_soon(self._answer_in_turn)
                await self._read(requests)
                self._in_turn.close()
                watch.start_soon(stop_when_gone)
            self._output.close()

    async def _read(self, requests: anyio.abc.TaskGroup) -> None:
        reader = LineReader()
        while True:
            data = await self._client.read()
            for line in reader.feed(data):
                await self._dispatch(line, requests)
            if not data:
                return

    async def _dispatch(self, line: Line, requests: anyio.abc.TaskGroup) -> None:
        request = await prepare(partial(parse, line))
        if isinstance(request, Cancellation):
            if scope := self._running.get(request.target):
                scope.cancel()
            return
        while (
            self._unfinished >= MAX_UNFINISHED_REQUESTS
            or self._unfinished_characters >= MAX_UNFINISHED_CHARACTERS
        ):
            self._progress = anyio.Event()
            await self._progress.wait()
        if request.id in self._running:
            # Without the id, or it would read as the end of the request that has it.
            message = f"id: {request.id!r} belongs to an unfinished request"
            request = Refusal(None, line.number, "duplicate-id", message)
        size = len(line.text or "")
        self._unfinished += 1
        self._unfinished_characters += size
        if request.id is None:
            self._in_turn.send_nowait((request, size))
        else:
            scope = self._running[request.id] = anyio.CancelScope()
            requests.start_soon(self._answer, request, size, scope)

    async def _answer_in_turn(self) -> None:
        async for request, size in self._waiting:
            await self._answer(request, size, anyio.CancelScope())

    async def _answer(
        self, request: Request | Refusal, size: int, scope: anyio.CancelScope
    ) -> None:
        tag: Members = {} if request.id is None else {"id": request.id}

        async def send(members: Members) -> None:
            await self._output.send(await prepare(partial(_line_of, tag | members)))

        last: Members = {"finishReason": "cancelled"}
        if isinstance(request, Refusal):
            last = _error(Failure(request.code, request.message, request.line))
        else:
            try:
                with scope:
                    last = await answer(self._runner, request.fields, self._defaults, send)
            except LlamaError as error:
                last = _error(Failure.of(error, request.line))
            except Exception as error:  # one request must not end the others
                _logger.exception("line %d failed", request.line)
                last = _error(Failure(LlamaError.code, repr(error), request.line))
        if request.id is not None:
            del self._running[request.id]
        await send({"end": True} | last)
        self._unfinished -= 1
        self._unfinished_characters -= size
        self._progress.set()
