"""Features of generation."""

import base64
import json
import random
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.models import EXPERTS, LARGE, MEDIUM, SMALL, model_file
from benchmarks.passages import passages
from benchmarks.rounds import timed
from llamarunner import sync
from llamarunner._models import resolve_with_companions
from tests.support.tiny_projectors import image

from .contest import SERVER, Contest, Post, both_servers, timing

VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
_CHAT = "/v1/chat/completions"
_ENDLESS = {"stopOnEndOfGenerationTokens": False, "cachePrompt": False}


def _question(words: int = 30) -> list[dict[str, Any]]:
    return [{"role": "user", "content": f"Describe this: {passages(1, words, words)[0]}"}]


def _tokens(count: int) -> list[int]:
    return random.choices(range(100, 10_000), k=count)


def _each_character(post: Post, fields: dict[str, Any]) -> float:
    """The programs' replies differ in length, and in how many tokens a layout takes."""
    body = {"messages": _question(), "temperature": 0, "max_tokens": 96} | fields
    started = time.perf_counter()
    text = post(_CHAT, body)["choices"][0]["message"]["content"]
    return (time.perf_counter() - started) / len("".join(text.split())) * 200


def _object(fields: int) -> dict[str, Any]:
    kinds = [{"type": "string", "maxLength": 24}, {"type": "boolean"}, {"enum": ["low", "high"]}]
    properties = {f"aspect_{n}": kinds[n % 3] for n in range(fields)}
    return {"type": "object", "properties": properties, "required": list(properties)}


def constraints() -> Iterator[Contest]:
    def choosing(post: Post, labels: list[str]) -> None:
        (message,) = _question()
        message["content"] += "\nAnswer with one of: " + ", ".join(labels)
        grammar = "root ::= " + " | ".join(map(json.dumps, labels))
        post(_CHAT, {"messages": [message], "temperature": 0, "grammar": grammar})

    model = model_file(MEDIUM)
    with sync.load(model) as runner, both_servers(model) as (ours, theirs):
        for fields in (3, 100):
            form = {"type": "json_schema", "json_schema": {"name": "a", "schema": _object(fields)}}
            our, their = (
                partial(_each_character, post, {"response_format": form}) for post in (ours, theirs)
            )
            yield Contest(f"200 characters of {fields} JSON fields", SERVER, {"HTTP": our}, their)
        words = sorted({word for word in passages(1, 3000, 3000)[0].split() if word.isalpha()})
        for count in (4, 100):
            labels = random.sample(words, count)
            ways = {
                "Python (`choose`)": timing(lambda x: runner.choose(_question(), x), labels),
                "HTTP (a grammar)": timing(choosing, ours, labels),
            }
            yield Contest(f"One of {count} labels", SERVER, ways, timing(choosing, theirs, labels))


def tools() -> Iterator[Contest]:
    def call(post: Post, count: int) -> float:
        functions = [
            {"name": f"get_{n}", "description": text, "parameters": _object(2)}
            for n, text in enumerate(passages(count, 8, 8))
        ]
        body = {"messages": _question(), "temperature": 0, "max_tokens": 24}
        body |= {"tools": [{"type": "function", "function": each} for each in functions]}
        return timed(partial(post, _CHAT, body | {"tool_choice": "required"}))

    with both_servers(model_file(EXPERTS)) as (ours, theirs):
        for count in (1, 12):
            work = f"A call to one of {count} tools (Granite)"
            yield Contest(
                work, SERVER, {"HTTP": partial(call, ours, count)}, partial(call, theirs, count)
            )


def guidance() -> Iterator[Contest]:
    def generate(length: int, is_guided: bool) -> None:
        options = _ENDLESS | {"maxGeneratedTokens": 48, "speculation": False}
        more = {"guidance": {"negativePrompt": _tokens(length), "scale": 1.5}} if is_guided else {}
        streams = [
            runner.createGenerationStream(options | more | {"prompt": _tokens(length)})
            for _ in range(1 if is_guided else 2)
        ]
        for stream in streams:
            stream.text()

    with sync.load(model_file(MEDIUM)) as runner:
        for length in (8, 300):
            ours = {"Python": timing(generate, length, True)}
            work = f"Guidance, after {length} tokens"
            yield Contest(work, "two streams of ours", ours, timing(generate, length, False))


def states() -> Iterator[Contest]:
    def save_and_restore(post: Post, length: int) -> float:
        post("/completion", {"prompt": _tokens(length), "n_predict": 1, "id_slot": 0})
        started = time.perf_counter()
        for action in ("save", "erase", "restore"):
            post(f"/slots/0?action={action}", {"filename": f"{id(post)}.bin"})
        return time.perf_counter() - started

    with (
        tempfile.TemporaryDirectory() as folder,
        both_servers(model_file(SMALL), "-np", 1, "--slot-save-path", folder) as (ours, theirs),
    ):
        for length in (100, 2000):
            our, their = (partial(save_and_restore, post, length) for post in (ours, theirs))
            yield Contest(f"Saving and restoring {length:,} tokens", SERVER, {"HTTP": our}, their)


def restarting() -> Iterator[Contest]:
    def first_token(name: str, **cache: str) -> float:
        with sync.load(model_file(name), **cache) as runner:
            options = {"prompt": known + _tokens(10), "maxGeneratedTokens": 1}
            return timed(runner.createGenerationStream(options).text)

    known = _tokens(1000)
    for name, label in ((LARGE, "1.7B"), (SMALL, "135M")):
        with tempfile.TemporaryDirectory() as folder:
            ours = {"Python": partial(first_token, name, prompt_cache=folder)}
            work = f"The first token after a restart, under 1,000 known tokens ({label})"
            yield Contest(work, "no `prompt_cache`", ours, partial(first_token, name))


def long_prompts() -> Iterator[Contest]:
    def read(runner: sync.LlamaRunner, length: int, has_company: bool) -> float:
        endless = {"maxGeneratedTokens": -1 if has_company else 1, "speculation": False}
        with runner.createGenerationStream(_ENDLESS | endless | {"prompt": "The"}) as live:
            next(chunk for chunk in live if chunk.phase == "generation")
            options = _ENDLESS | {"prompt": _tokens(length), "maxGeneratedTokens": 1}
            return timed(runner.createGenerationStream(options).text)

    for name, label, length in (
        (SMALL, "135M", 4000),
        (MEDIUM, "360M", 2000),
        (LARGE, "1.7B", 300),
    ):
        with sync.load(model_file(name)) as runner:
            ours = {"Python": partial(read, runner, length, True)}
            work = f"{length:,} tokens beside a live stream ({label})"
            yield Contest(work, "the same alone", ours, partial(read, runner, length, False))


def pictures() -> Iterator[Contest]:
    def describe(post: Post, size: tuple[int, int]) -> float:
        data = base64.b64encode(image(random.getrandbits(32), *size)["data"]).decode()
        part = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
        body = {"messages": [{"role": "user", "content": [part]}], "max_tokens": 1}
        return timed(partial(post, _CHAT, body))

    model, projector, _ = resolve_with_companions(VISION, projector=True, draft=False)
    with both_servers(model, "--mmproj", projector) as (ours, theirs):
        for size in ((1600, 200), (800, 600)):
            our, their = (partial(describe, post, size) for post in (ours, theirs))
            yield Contest("A picture of {:,} × {}".format(*size), SERVER, {"HTTP": our}, their)
