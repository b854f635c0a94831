"""Uses damaged files in a process of their own, so that a signal or a hang can be reported."""

import asyncio
import faulthandler
import json
import logging
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import mkdtemp

from llamarunner import LlamaError, LlamaRunner, quantize
from llamarunner._host.own_process import isolate
from llamarunner._models import convert_model
from tests.damage.mutations import Mutator
from tests.models.sentence_checkpoints import write_bert
from tests.support import tiny_architectures, tiny_heads, tiny_models, tiny_projectors
from tests.support.running import generate

_PATIENCE_SECONDS = 60
_MOST_MEMORY_MIB = 6 * 2**10
_PROMPT = "hello, the thing é"


def _quantized(kind):
    def write(path):
        quantize(tiny_models.write_llama(path.with_suffix(".f32")), path, kind)
        return path

    return write


def _bert(path):
    return convert_model(write_bert(path.with_suffix("")), path)


MODELS = {
    "llama": tiny_models.write_llama,
    "llama-spm": partial(tiny_models.write_llama, tokenizer="spm", add_bos=True),
    "llama-q4_0": _quantized("Q4_0"),
    "gemma3": tiny_models.write_sliding_window,
    "mamba": tiny_models.write_recurrent,
    "gpt2": tiny_models.write_gpt2,
    "qwen35": tiny_architectures.write_qwen35,
    "lfm2": partial(tiny_architectures.write_lfm2, window=16),
    "gemma4": tiny_architectures.write_gemma4,
    "gpt-oss": tiny_architectures.write_gpt_oss,
    "qwen2vl": tiny_projectors.write_mrope_model,
    "bert": _bert,
}


@dataclass
class Addition:
    """A file that `method` adds to the model that `write_model` writes."""

    method: str
    write_model: object
    write: object
    takes_model: bool = False


def _head(model, write):
    return Addition("loadDraftModel", MODELS[model], write, takes_model=True)


def _projector(write_model, write):
    return Addition("loadProjector", write_model, write)


ADDITIONS = {
    "adapter": Addition("loadAdapter", MODELS["llama"], partial(tiny_models.write_lora, seed=1)),
    "draft": Addition("loadDraftModel", MODELS["llama"], partial(MODELS["llama"], seed=1)),
    "mtp": _head("qwen35", tiny_heads.write_qwen35_mtp),
    "eagle3": _head("llama", tiny_heads.write_eagle3),
    "dflash": _head("llama", tiny_heads.write_dflash),
    "assistant": _head("gemma4", tiny_heads.write_gemma4_assistant),
    "tiling": _projector(tiny_projectors.write_tiling_model, tiny_projectors.write_tiling),
    "non-causal": _projector(MODELS["gemma3"], tiny_projectors.write_non_causal),
    "mrope": _projector(MODELS["qwen2vl"], tiny_projectors.write_mrope),
    "audio": _projector(MODELS["llama"], tiny_projectors.write_audio),
}


@cache
def files(name, folder):
    """The sound model, if there is to be one, and the file to damage."""
    path = folder / f"{name}.gguf"
    if name in MODELS:
        return None, Path(MODELS[name](path))
    addition = ADDITIONS[name]
    model = addition.write_model(folder / f"{name}-model.gguf")
    return model, addition.write(path, *[model][: addition.takes_model])


async def _use_addition(runner, name, data):
    method = ADDITIONS[name].method
    added = await getattr(runner, method)(data)
    if method == "loadProjector":
        part = tiny_projectors.audio(0, 1) if name == "audio" else tiny_projectors.image(0)
        await tiny_projectors.ask(runner, part, maxGeneratedTokens=2)
    else:
        await generate(runner, _PROMPT, 12, lora=[{"id": added}] if method == "loadAdapter" else [])


async def use(name, model, data, threads=1):
    """Loads the damaged `data` as what `name` is, and gets an answer from it."""
    context = {"nCtx": 512, "nSeqMax": 2, "nThreads": threads, "speculation": True}
    async with LlamaRunner() as runner:
        await runner.initialize({"context": context}, model or data)
        await runner.info()
        if name == "bert":
            await runner.embed({"inputs": [_PROMPT]})
        elif not model:
            await generate(runner, _PROMPT, 4)
        else:
            expected = (await generate(runner, "Sound?", 2, cachePrompt=False)).tokens
            try:
                await _use_addition(runner, name, data)
            finally:
                await _assert_unharmed(runner, expected)


async def _assert_unharmed(runner, expected):
    try:
        tokens = (await generate(runner, "Sound?", 2, cachePrompt=False)).tokens
    except LlamaError as error:
        tokens = error
    assert tokens == expected, tokens


async def _try_each(name, folder, seeds):
    logging.disable()
    isolate(_MOST_MEMORY_MIB, confined=False)
    model, path = files(name, folder)
    mutate = Mutator(path)
    for seed in seeds:
        faulthandler.dump_traceback_later(_PATIENCE_SECONDS, exit=True)
        try:
            await use(name, model, mutate(f"{name} {seed}")[0], 1 if seed % 8 else 2)
            outcome = ["answer", ""]
        except LlamaError as error:
            outcome = [error.code, str(error)]
        print(json.dumps(outcome), flush=True)
    # The process is none the worse.
    await use(name, model, path)


def outcomes(names, folder, count):
    """Yields each subject's name and seed, with `answer`, an error's code or a signal, and why."""
    left = [(name, seed) for name in names for seed in range(count)]
    variables = os.environ | {"OMP_WAIT_POLICY": "passive"}  # there may be more threads than cores
    while left:
        command = [sys.executable, "-m", __name__, folder]
        child = subprocess.run(
            command, input=json.dumps(left), capture_output=True, text=True, env=variables
        )
        found = [json.loads(line) for line in child.stdout.splitlines()]
        if child.returncode:
            assert len(found) < len(left), child.stderr
            found.append([f"exit status {child.returncode}", child.stderr[-500:]])
        for trial, outcome in zip(left, found, strict=False):
            yield *trial, *outcome
        del left[: len(found)]


if __name__ == "__main__":
    for subject, trials in groupby(json.load(sys.stdin), itemgetter(0)):
        asyncio.run(_try_each(subject, Path(mkdtemp(dir=sys.argv[1])), [n for _, n in trials]))
