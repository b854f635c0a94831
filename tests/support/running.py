"""Starting runners and reading streams."""

import subprocess
import sys
import textwrap
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import anyio

from llamarunner import LlamaRunner

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# What `start` adds to every runner's options. pytest's `--gpu` sets it.
EVERY_RUNNER = {}


@asynccontextmanager
async def starter(default_model, **runner_arguments):
    """Gives `start(model=default_model, options={}, **context)`, whose runners close at the end."""
    async with AsyncExitStack() as stack:

        async def start(model=default_model, options=None, **context):
            runner = await stack.enter_async_context(LlamaRunner(**runner_arguments))
            context = {"nCtx": 512, "nThreads": 1, "flashAttn": True} | context
            common = {} if runner_arguments.get("sandbox") is True else EVERY_RUNNER
            await runner.initialize(common | {"context": context} | (options or {}), model)
            return runner

        yield start


@dataclass
class Result:
    chunks: list

    def phase(self, name):
        return [chunk for chunk in self.chunks if chunk.phase == name]

    @property
    def tokens(self):
        return [token for chunk in self.phase("generation") for token in chunk.tokens]

    @property
    def prompt_tokens(self):
        return [token for chunk in self.phase("prompt") for token in chunk.tokens]

    @property
    def text(self):
        return "".join(chunk.piece for chunk in self.phase("generation"))

    @property
    def last(self):
        return self.chunks[-1]


async def read(stream):
    """Reads a whole stream, and checks what the contract says of every one."""
    result = Result([chunk async for chunk in stream])
    assert result.chunks == result.phase("prompt") + result.phase("generation")
    for name in ("prompt", "generation"):
        completed = [chunk.isPhaseCompleted for chunk in result.phase(name)]
        assert completed == [False] * (len(completed) - 1) + [True]
    assert all(chunk.piece == "" for chunk in result.phase("prompt")[:-1])
    assert all(chunk.finishReason is None for chunk in result.chunks[:-1])
    assert result.last.usage.promptTokens == len(result.prompt_tokens)
    assert result.last.usage.generatedTokens == len(result.tokens)
    return result


async def generate(runner, prompt="hello", budget=16, **options):
    options = {"prompt": prompt, "maxGeneratedTokens": budget} | options
    return await read(runner.createGenerationStream(options))


async def generate_together(runner, all_options):
    streams = [runner.createGenerationStream(options) for options in all_options]
    return [await read(stream) for stream in streams]


async def until(runner, condition):
    """Waits until the runner's metrics meet a condition, and returns them."""
    with anyio.fail_after(60):
        while not condition(metrics := await runner.metrics()):
            await anyio.sleep(0.002)
    return metrics


def spelling(tokens):
    """Options that make any model produce exactly these tokens."""
    rules = " ".join(f"<[{token}]>" for token in tokens)
    return {"grammar": f"root ::= {rules}", "maxGeneratedTokens": len(tokens) + 1}


def run_python(source, *arguments, prefix=(), **options):
    command = [*prefix, sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
