"""Answers the lines of an OpenAI batch file with the server's own routes, but without a socket."""

import json
from collections.abc import AsyncGenerator, Iterator, MutableMapping
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio

from ..._asking.each import rows_at_once
from ..._asking.in_order import InOrder
from ..._runner.runner import LlamaRunner
from ..generation_flags import Generation
from ..model_flags import ModelFlags
from ..served_models import spec_for
from .rows import Answer, Row

if TYPE_CHECKING:
    from starlette.types import ASGIApp

_URLS = ("/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/embeddings")


def _fault_of(request: dict[str, Any]) -> str | None:
    if not isinstance(request.get("custom_id"), str):
        return "custom_id: expected a string"
    if request.get("method", "POST") != "POST" or request.get("url") not in _URLS:
        return f"expected the method POST, and a url of {', '.join(_URLS)}"
    if not isinstance(request.get("body"), dict):
        return "body: expected an object"
    return "body.stream: a batch cannot stream" if request["body"].get("stream") else None


async def _post(app: "ASGIApp", url: str, body: object) -> tuple[int, Any]:
    unread = [{"type": "http.request", "body": json.dumps(body).encode()}]
    sent: list[MutableMapping[str, Any]] = []

    async def receive() -> dict[str, Any]:
        if not unread:
            await anyio.sleep_forever()  # this client never disconnects
        return unread.pop()

    async def send(message: MutableMapping[str, Any]) -> None:
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": url, "query_string": b"", "headers": []}
    await app(scope, receive, send)
    return sent[0]["status"], json.loads(b"".join(each.get("body", b"") for each in sent))


async def _answer(app: "ASGIApp", is_sandboxed: bool, row: Row) -> Answer:
    status, response, code = 400, None, "invalid_request_error"
    if not (fault := row.fault or _fault_of(row.fields)):
        status, body = await _post(app, row.fields["url"], row.fields["body"])
        response = {"status_code": status, "request_id": f"req_{row.line}", "body": body}
        if status != 200:
            code, fault = body["error"]["type"], body["error"]["message"]
    error = {"code": code, "message": f"line {row.line}: {fault}"} if fault else None
    return Answer(row, {"response": response, "error": error}, is_sandboxed and status == 500)


async def answer_requests(
    runner: LlamaRunner, rows: Iterator[Row], model: ModelFlags, generation: Generation
) -> AsyncGenerator[Answer, None]:
    from ...server._app import build_app
    from ...server._http.service import Service
    from ...server._http.settings import Settings
    from ...server._pool.pool import ModelPool
    from ...server._pool.served import ServedModel

    pool = ModelPool([ServedModel(spec_for(model.model, generation), runner)])
    service = Service(Settings(max_queue=2048), pool)
    answer = partial(_answer, build_app(service), bool(model.sandbox))
    with InOrder(rows, answer, await rows_at_once(runner)) as results:
        async for result in results:
            yield result
