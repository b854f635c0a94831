"""The heavy calls. Each builds its input first, and returns the part that is measured."""

import asyncio
import contextlib
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from llamarunner import ContextOverflowError, LlamaRunner
from tests.chat.scripted import engine_templates
from tests.support.tiny_projectors import image

Measured = Callable[[], Awaitable[object]]
# Prepared like any request, but ended before its prompt is read, which has a row of its own.
_ONLY_PREPARED = {"maxDurationMs": 0}
_WORDS = ["river", "stone,", "the", "of", "lantern", "42", "walks.", "quietly\n", "blue", "and"]


@dataclass
class Bench:
    runner: LlamaRunner
    model: Path
    post: Callable[[str, dict[str, Any], int], Measured]
    """Takes a route, a body and the status to expect."""


def _tokens(count: int) -> list[int]:
    return random.choices(range(1000, 20_000), k=count)


def _text(characters: int) -> str:
    return " ".join(random.choices(_WORDS, k=characters // 5))[:characters]


def _chat(count: int) -> list[dict[str, str]]:
    return [{"role": ("user", "assistant")[at % 2], "content": _text(20)} for at in range(count)]


def _reply(bench: Bench, options: dict[str, Any]) -> Measured:
    return lambda: bench.runner.createChatStream(options).text()


def nothing(bench: Bench, size: int) -> Measured:
    return lambda: asyncio.sleep(size)


def prompt(bench: Bench, size: int) -> Measured:
    options = {"prompt": _tokens(size), "maxGeneratedTokens": 0}
    return lambda: bench.runner.createGenerationStream(options).text()


def embed_one(bench: Bench, size: int) -> Measured:
    options = {"inputs": [_tokens(size)]}
    return lambda: bench.runner.embed(options)


def embed_many(bench: Bench, size: int) -> Measured:
    options = {"inputs": [_tokens(16) for _ in range(size)]}
    return lambda: bench.runner.embed(options)


def evaluate(bench: Bench, size: int) -> Measured:
    options = {"prompt": _tokens(size), "output": "logprobs"}
    return lambda: bench.runner.evaluate(options)


def state(bench: Bench, size: int) -> Measured:
    options = {"prompt": _tokens(size)}

    async def save_and_load() -> None:
        await bench.runner.loadState(await bench.runner.saveState(options))

    return save_and_load


def draft_model(bench: Bench, size: int) -> Measured:
    async def load() -> None:
        for _ in range(size):
            await bench.runner.loadDraftModel(bench.model)

    return load


def pictures(bench: Bench, size: int) -> Measured:
    parts = [image(random.getrandbits(32), 1600, 200) for _ in range(size)]
    messages = [{"role": "user", "content": parts}]
    return _reply(bench, {"messages": messages, "maxGeneratedTokens": 0})


def template(bench: Bench, size: int) -> Measured:
    source = (engine_templates() / "google-gemma-4-31B-it.jinja").read_text("utf-8")
    options = {"messages": _chat(size), "chatTemplate": source}
    return lambda: bench.runner.formatChat(options)


def tools(bench: Bench, size: int) -> Measured:
    def tool(number: int) -> dict[str, Any]:
        kinds = [{"type": kind} for kind in ("string", "integer", "boolean", "number", "string")]
        fields = {f"field_{random.getrandbits(32)}": kind for kind in kinds}
        parameters = {"type": "object", "properties": fields}
        return {"function": {"name": f"f{number}", "parameters": parameters}}

    options = {"messages": _chat(1), "tools": [tool(number) for number in range(size)]}
    prepare = _reply(bench, options | _ONLY_PREPARED)

    async def prepare_any_size() -> None:
        with contextlib.suppress(ContextOverflowError):  # raised after the work that is measured
            await prepare()

    return prepare_any_size


def biases(bench: Bench, size: int) -> Measured:
    entries = [{"token": token, "bias": -1.0} for token in _tokens(size)]
    samplers = [{"type": "logit-bias", "logitBias": entries}]
    return _reply(bench, {"messages": _chat(1), "samplers": samplers} | _ONLY_PREPARED)


def shared_schema(bench: Bench, size: int) -> Measured:
    schema = {"enum": [f"value {random.getrandbits(32)}" for _ in range(10_000)]}
    body = {"prompt": ["Pick:"] * size, "json_schema": schema, "n_predict": 1}
    return bench.post("/completion", body, 200)


def tokenize(bench: Bench, size: int) -> Measured:
    return bench.post("/tokenize", {"content": _text(size)}, 200)


def too_long(bench: Bench, size: int) -> Measured:
    return bench.post("/v1/embeddings", {"input": _text(size)}, 400)


# A label, and the sizes: a usual one, and a large one where the size could lengthen a wait.
CALLS: dict[Callable[[Bench, int], Measured], tuple[str, tuple[int, ...]]] = {
    nothing: ("Nothing, seconds", (3,)),
    prompt: ("A prompt, tokens", (400, 2000)),
    embed_one: ("`embed`, tokens of one input", (400,)),
    embed_many: ("`embed`, inputs of 16 tokens", (20,)),
    evaluate: ("`evaluate`, tokens", (400,)),
    state: ("`saveState` and `loadState`, tokens", (400,)),
    draft_model: ("`loadDraftModel`, times", (1,)),
    pictures: ("Pictures of 1,600 × 200", (1,)),
    template: ("Gemma 4's template, messages", (301, 3001)),
    tools: ("Tools", (10, 100)),
    biases: ("Logit biases", (12_800, 524_288)),
    shared_schema: ("HTTP prompts that share an enum of 10,000", (20, 200)),
    tokenize: ("`/tokenize`, bytes", (100_000, 8_000_000)),
    too_long: ("`/v1/embeddings` refuses, bytes", (100_000, 8_000_000)),
}
