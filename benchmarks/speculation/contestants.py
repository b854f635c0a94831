"""Each contestant answers a question, and gives its tokens and their decoding time."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx2

from benchmarks.serving import llama_server
from llamarunner import LlamaRunner
from llamarunner._fields.server import translate_fields


class Decoded(NamedTuple):
    tokens: int
    seconds: float


Answer = Callable[[dict[str, Any]], Awaitable[Decoded]]
"""Takes the fields of a chat request. The first token comes with the prompt, so it is left out."""


def ours(runner: LlamaRunner, *, speculation: bool) -> Answer:
    async def answer(fields: dict[str, Any]) -> Decoded:
        options, rest = await translate_fields(runner, fields | {"speculation": speculation})
        *_, last = [chunk async for chunk in runner.createChatStream(options | rest)]
        tokens = last.usage.generatedTokens - (last.finishReason == "length")
        return Decoded(tokens, last.timings.generationMs / 1000)

    return answer


@asynccontextmanager
async def theirs(model: Path, *flags: object) -> AsyncIterator[Answer]:
    async def answer(fields: dict[str, Any]) -> Decoded:
        response = await http.post(
            "/v1/chat/completions", json=fields, headers={"Connection": "close"}
        )
        timings = response.raise_for_status().json()["timings"]
        return Decoded(timings["predicted_n"] - 1, timings["predicted_ms"] / 1000)

    with llama_server(model, "-np", 1, "-fa", "on", *flags) as (url, _):
        async with httpx2.AsyncClient(base_url=url, timeout=600, trust_env=False) as http:
            yield answer
