"""How much of an agent's second turn the server computes, in each dialect."""

import json
import re
import sys
import time
import urllib.request
from collections.abc import Callable
from typing import Any

from benchmarks.figures import table
from benchmarks.models import SMALL
from benchmarks.serving import serving
from llamarunner._models import resolve_model

PROMPT_TOKENS = 2000
QUESTION, RESULT = "What is the weather in Paris?", "It is 17 degrees, with some clouds."
PARAMETERS = {"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}}
FUNCTION = {"name": "weather", "description": "Gets the weather.", "parameters": PARAMETERS}
TOOLS = [{"type": "function", "function": FUNCTION}]
USER = {"role": "user", "content": QUESTION}

Post = Callable[..., Any]
Turns = Callable[[Post, str], None]
"""Asks for a call, and then sends its result as that dialect's clients do."""


def _chat(post: Post, system: str) -> None:
    messages = [{"role": "system", "content": system}, USER]
    reply = post("/v1/chat/completions", messages=messages, tools=TOOLS, tool_choice="required")
    said = reply["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": RESULT}
    post("/v1/chat/completions", messages=[*messages, said, result], tools=TOOLS)


def _responses(post: Post, system: str) -> None:
    shared = {"instructions": system, "tools": [{"type": "function"} | FUNCTION]}
    reply = post("/v1/responses", **shared, input=QUESTION, tool_choice="required")
    result = {"type": "function_call_output", "call_id": reply["output"][-1]["call_id"]}
    later = [result | {"output": RESULT}]
    post("/v1/responses", **shared, input=later, previous_response_id=reply["id"])


def _anthropic(post: Post, system: str) -> None:
    tool = {"name": "weather", "description": FUNCTION["description"], "input_schema": PARAMETERS}
    shared = {"system": system, "tools": [tool]}
    said = post("/v1/messages", **shared, messages=[USER], tool_choice={"type": "any"})["content"]
    result = {"type": "tool_result", "tool_use_id": said[-1]["id"], "content": RESULT}
    later = [{"role": "assistant", "content": said}, {"role": "user", "content": [result]}]
    post("/v1/messages", **shared, messages=[USER, *later])


def _ollama(post: Post, system: str) -> None:
    """This API cannot demand a call, so the model may answer instead."""
    messages = [{"role": "system", "content": system}, USER]
    said = post("/api/chat", messages=messages, tools=TOOLS)["message"]
    result = {"role": "tool" if "tool_calls" in said else "user", "content": RESULT}
    post("/api/chat", messages=[*messages, said, result], tools=TOOLS)


DIALECTS: dict[str, Turns] = {
    "OpenAI chat": _chat,
    "OpenAI Responses": _responses,
    "Anthropic": _anthropic,
    "Ollama": _ollama,
}


def _request(port: int, path: str, body: object = None) -> bytes:
    data = None if body is None else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}{path}", data) as response:
        return response.read()


def _totals(port: int) -> list[float]:
    text = _request(port, "/metrics").decode()
    names = ("prompt_tokens_total", "prompt_tokens_cached_total")
    return [float(re.search(rf"^llamacpp:{name} (.*)", text, re.M)[1]) for name in names]


def _row(port: int, name: str) -> list[str]:
    cells = [name]

    def post(path: str, **body: Any) -> Any:
        before = _totals(port)
        reply = _request(port, path, body | {"stream": False})
        read, cached = (b - a for a, b in zip(before, _totals(port), strict=True))
        cells.append(f"{read:,.0f} of {read + cached:,.0f}")
        return json.loads(reply)

    def rules(count: int) -> str:
        return "".join(f"Rule {n}: keep shelf {n * 7} in order.\n" for n in range(count))

    tokens = len(json.loads(_request(port, "/tokenize", {"content": rules(1000)}))["tokens"])
    # Its own first words keep each dialect from using another's cache.
    DIALECTS[name](post, f"{time.time_ns()}\n{rules(1000 * PROMPT_TOKENS // tokens)}")
    return cells


def main(name: str = SMALL) -> None:
    flags = ("--metrics", "--temp", "0", "-n", "80")
    with serving("-m", resolve_model(name), *flags) as port:
        rows = [_row(port, dialect) for dialect in DIALECTS]
    print(table(["API", "First turn, tokens read", "Second turn, tokens read"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
