"""One contestant, in a process of its own: a task a line in, its arrival times a line out.

The peer binding runs this file under its own Python, so each contestant imports only its own.
"""

import asyncio
import contextlib
import json
import sys
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

Request = dict[str, Any]
Stream = Callable[[Request], AsyncIterator[str]]
CONTEXT = 8192


def _openai_fields(request: Request) -> dict[str, Any]:
    return {"messages": request["messages"], "max_tokens": request["tokens"], "temperature": 0}


@contextlib.asynccontextmanager
async def _llamarunner(model: str, threads: int) -> AsyncIterator[Stream]:
    import llamarunner

    async with llamarunner.load(model) as runner:

        async def stream(request: Request) -> AsyncIterator[str]:
            options = {
                "messages": request["messages"],
                "maxGeneratedTokens": request["tokens"],
                "jsonSchema": request.get("schema"),
            }
            async with runner.createChatStream(options) as chunks:
                async for chunk in chunks:
                    if chunk.phase == "generation" and (piece := chunk.reasoning + chunk.piece):
                        yield piece

        yield stream


@contextlib.asynccontextmanager
async def _binding(model: str, threads: int) -> AsyncIterator[Stream]:
    from llama_cpp import Llama

    sizes = {"n_ctx": CONTEXT, "n_threads": threads, "n_threads_batch": threads}
    llama = Llama(model, flash_attn=True, verbose=False, **sizes)

    # It blocks, and takes one request at a time.
    async def stream(request: Request) -> AsyncIterator[str]:
        fields = _openai_fields(request)
        if "schema" in request:
            fields["response_format"] = {"type": "json_object", "schema": request["schema"]}
        for chunk in llama.create_chat_completion(stream=True, **fields):
            if piece := chunk["choices"][0]["delta"].get("content"):
                yield piece

    yield stream


@contextlib.asynccontextmanager
async def _server(url: str, threads: int) -> AsyncIterator[Stream]:
    import httpx2

    async def stream(request: Request) -> AsyncIterator[str]:
        fields = _openai_fields(request) | {"stream": True}
        if "schema" in request:
            schema = {"name": "offer", "schema": request["schema"]}
            fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        async with client.stream("POST", "/v1/chat/completions", json=fields) as response:
            async for line in response.raise_for_status().aiter_lines():
                if line.startswith("data: {"):
                    delta = json.loads(line.removeprefix("data: "))["choices"][0]["delta"]
                    if piece := delta.get("content") or delta.get("reasoning_content"):
                        yield piece

    # The server may close an idle connection just as it is used again.
    headers = {"Connection": "close"}
    async with httpx2.AsyncClient(
        base_url=url, headers=headers, timeout=3600, trust_env=False
    ) as client:
        yield stream


async def _perform(stream: Stream, task: dict[str, Any]) -> dict[str, Any]:
    async def read(request: Request, since: float) -> list[float]:
        return [time.perf_counter() - since async for _ in stream(request)]

    started = time.perf_counter()
    if task.get("in_turn"):
        streams = [await read(request, time.perf_counter()) for request in task["requests"]]
    else:
        streams = await asyncio.gather(*(read(request, started) for request in task["requests"]))
    return {"seconds": time.perf_counter() - started, "streams": streams}


async def _main(kind: str, model: str, threads: str) -> None:
    start = {"llamarunner": _llamarunner, "llama-cpp-python": _binding, "llama-server": _server}[
        kind
    ]
    async with start(model, int(threads)) as stream:
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(json.dumps(await _perform(stream, json.loads(line))), flush=True)


if __name__ == "__main__":
    asyncio.run(_main(*sys.argv[1:]))
