"""The ways of asking that are compared. Each is a function of a model and a question or record."""

import contextlib
import json
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import mcp.types
import openai

from benchmarks.answers import by_hand
from benchmarks.answers.by_hand import MOST_TOKENS
from benchmarks.answers.questions import Call, Outcome, Question
from benchmarks.answers.records import Record
from benchmarks.peers import engine_program
from llamarunner import LlamaRunner, load
from tests.server.process import running

OURS, SERVER = "llamarunner", "llama-server"
Ask = Callable[[Any], Awaitable[Any]]


def _calls_in(calls: list[dict[str, Any]]) -> list[Call]:
    functions = [call["function"] for call in calls]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]


class _Tools:
    """Offers schemas to a chat, as an MCP server does. The first call ends the turn."""

    def __init__(self, question: Question, turn: anyio.CancelScope) -> None:
        self._functions = [tool["function"] for tool in question.tools]
        self._turn = turn

    async def list_tools(self) -> mcp.types.ListToolsResult:
        tools = [function | {"inputSchema": function["parameters"]} for function in self._functions]
        return mcp.types.ListToolsResult.model_validate({"tools": tools})

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> None:
        self._turn.cancel()
        await anyio.sleep_forever()


async def use_tools(runner: LlamaRunner, question: Question, **keywords: Any) -> Outcome:
    with anyio.CancelScope() as turn:
        chat = runner.chat(tools=_Tools(question, turn), max_tokens=MOST_TOKENS, **keywords)
        await chat.ask(question.messages)
    said = chat.messages[len(question.messages)]
    return Outcome(_calls_in(said.get("toolCalls", [])), said["content"])


async def extract(runner: LlamaRunner, record: Record, **keywords: Any) -> Any:
    reply = await runner.ask(record.request, output=record.kind, max_tokens=MOST_TOKENS, **keywords)
    return reply.text if reply.error else reply.value.model_dump(mode="json")


async def _from_server(client: openai.AsyncOpenAI, **fields: Any) -> dict[str, Any]:
    settings = {"model": "-", "temperature": 0, "max_tokens": MOST_TOKENS}
    try:
        reply = await client.chat.completions.create(**settings, **fields)
    except openai.APIStatusError as error:
        return {"content": f"Error {error.status_code}"}
    return reply.choices[0].message.to_dict()


async def _server_uses_tools(client: openai.AsyncOpenAI, question: Question) -> Outcome:
    said = await _from_server(client, messages=question.messages, tools=question.tools)
    return Outcome(_calls_in(said.get("tool_calls", [])), said["content"] or "")


async def _server_extracts(client: openai.AsyncOpenAI, record: Record) -> Any:
    schema = {"name": "record", "schema": record.kind.model_json_schema()}
    said = await _from_server(
        client,
        messages=[{"role": "user", "content": record.request}],
        response_format={"type": "json_schema", "json_schema": schema},
    )
    return by_hand.json_object(said["content"])


TOOL_USERS = {
    OURS: use_tools,
    "by hand": by_hand.use_tools,
    SERVER: _server_uses_tools,
}
EXTRACTORS = {
    OURS: extract,
    "by hand, with the schema": by_hand.extract_by_schema,
    "by hand, with a list of keys": by_hand.extract_by_list,
    SERVER: _server_extracts,
}


@contextlib.asynccontextmanager
async def started(
    name: str, way: Callable[..., Any], model: Path, threads: int, keywords: dict[str, Any]
) -> AsyncIterator[Ask]:
    """`keywords` replace defaults of ours."""
    if name == SERVER:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        flags = f"--port {port} -t {threads} -c 16384 -np 8".split()
        with running([engine_program(SERVER), "-m", model, *flags]) as server:
            async with server.openai(openai.AsyncOpenAI) as client:
                yield partial(way, client)
        return
    async with load(model, {"context": {"nThreads": threads}}) as runner:
        yield partial(way, runner, **(keywords if name == OURS else {}))
