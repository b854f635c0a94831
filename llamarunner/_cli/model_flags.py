"""The flags that choose and load a model, under llama-server's names."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, Literal, cast

import typer

from .. import sync
from .._errors import OptionError, reworded
from .._runner.load import Recipe
from .._runner.runner import LlamaRunner
from ..types import LlamaModelOptions
from .flag_groups import present
from .terminal import LogLines

MODEL_HELP = (
    "A GGUF file, a folder of safetensors, or a Hugging Face name such as owner/repo or "
    "owner/repo:Q4_K_M."
)

ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        "-m",
        metavar="MODEL",
        help="Another way to give the model, instead of as an argument.",
    ),
]
"""For the commands that take a model as their argument."""

_CONTEXT_FLAGS = {
    "nCtx": "ctx_size",
    "nSeqMax": "parallel",
    "nThreads": "threads",
    "nThreadsBatch": "threads_batch",
    "nBatch": "batch_size",
    "nUbatch": "ubatch_size",
    "flashAttn": "flash_attn",
    "kCacheDtype": "cache_type_k",
    "vCacheDtype": "cache_type_v",
    "ramCacheMiB": "cache_ram",
    "maxDraftTokens": "draft_max",
    "minDraftTokens": "draft_min",
    "minDraftProbability": "draft_p_min",
}
_FLAGS_BY_PATH = {
    **{f"context.{key}": name for key, name in _CONTEXT_FLAGS.items()},
    "nGpuLayers": "n_gpu_layers",
    "imageMaxTokens": "image_max_tokens",
    "useMlock": "mlock",
    "useMmap": "no_mmap",
    "memory_limit_mib": "memory_limit",
    "prompt_cache": "prompt_cache",
    "prompt_cache_mib": "prompt_cache_mib",
}


def one_model(argument: str | None, option: str | None) -> str:
    if (argument is None) == (option is None):
        raise OptionError("give one MODEL, as the argument or with -m")
    return argument or option or ""


def _flag_for(path: str) -> str:
    return "--" + _FLAGS_BY_PATH[path].replace("_", "-")


@contextmanager
def naming_flags() -> Iterator[None]:
    """Tells an error in terms of the flags that set the options which it is about."""
    try:
        yield
    except OptionError as error:
        message = str(error)
        if error.path in _FLAGS_BY_PATH:
            message = _flag_for(error.path) + message.removeprefix(error.path)
        if related := [path for path in error.details.get("related", ()) if path in _FLAGS_BY_PATH]:
            message += f" (see {', '.join(map(_flag_for, related))})"
        raise reworded(error, message) from error


def _flag(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Model")


def _count(*names: str, help: str) -> Any:
    return _flag(*names, help=help, metavar="N")


@dataclass
class ModelFlags:
    """Flags that are left out keep the settings of `load`."""

    model: Annotated[str, _flag("--model", "-m", metavar="MODEL", help=MODEL_HELP)]
    ctx_size: Annotated[
        int | None,
        _count(
            "--ctx-size",
            "-c",
            help="The context length: the most tokens in a prompt and its reply together. Higher "
            "takes more memory. The default is chosen to fit the free memory.",
        ),
    ] = None
    parallel: Annotated[
        int | None,
        _count(
            "--parallel",
            "-np",
            help="How many replies can be generated at once; further requests wait. The default "
            "is 8, or fewer if memory is short.",
        ),
    ] = None
    threads: Annotated[
        int | None,
        _count(
            "--threads",
            "-t",
            help="How many threads generate tokens. The default is the number of physical cores "
            "available.",
        ),
    ] = None
    threads_batch: Annotated[
        int | None,
        _count(
            "--threads-batch",
            "-tb",
            help="How many threads read prompts. The default is the value of --threads.",
        ),
    ] = None
    batch_size: Annotated[
        int | None,
        _count(
            "--batch-size",
            "-b",
            help="The most tokens passed to llama.cpp in one batch. A batch is also limited by "
            "--ubatch-size.",
        ),
    ] = None
    ubatch_size: Annotated[
        int | None,
        _count(
            "--ubatch-size",
            "-ub",
            help="The most tokens that llama.cpp computes at once. Higher takes more memory. The "
            "default is 512, or less if memory is short.",
        ),
    ] = None
    n_gpu_layers: Annotated[
        int | None,
        _count(
            "--n-gpu-layers",
            "-ngl",
            help="How many of the model's layers run on the GPU: -1 is all, and 0 is none. The "
            "default is as many as fit.",
        ),
    ] = None
    flash_attn: Annotated[
        Literal["on", "off", "auto"],
        _flag(
            "--flash-attn",
            "-fa",
            help="Use flash attention, which needs less memory. `auto` turns it on.",
        ),
    ] = "auto"
    cache_type_k: Annotated[
        str | None,
        _flag(
            "--cache-type-k",
            "-ctk",
            metavar="TYPE",
            help="The number format of the keys in the KV cache: f32, f16 (the default), q8_0, "
            "q5_1, q5_0, q4_1 or q4_0. Fewer bits save memory.",
        ),
    ] = None
    cache_type_v: Annotated[
        str | None,
        _flag(
            "--cache-type-v",
            "-ctv",
            metavar="TYPE",
            help="The number format of the values in the KV cache, with the choices of "
            "--cache-type-k. A quantized format needs flash attention.",
        ),
    ] = None
    cache_ram: Annotated[
        int | None,
        _count(
            "--cache-ram",
            "-cram",
            help="MiB of RAM for keeping conversations that were evicted from the KV cache, so "
            "that they need not be read again. 0 turns this off.",
        ),
    ] = None
    no_mmap: Annotated[
        bool,
        _flag("--no-mmap", help="Read the weights into RAM instead of memory-mapping the file."),
    ] = False
    mlock: Annotated[
        bool, _flag("--mlock", help="Lock the weights in RAM, so that they are never paged out.")
    ] = False
    check_tensors: Annotated[
        bool, _flag("--check-tensors", help="Refuse a model whose weights hold NaN or infinity.")
    ] = False
    model_draft: Annotated[
        str | None,
        _flag(
            *("--model-draft", "-md", "--spec-draft-model", "--hf-repo-draft", "-hfd"),
            metavar="MODEL",
            help="A draft model for speculative decoding: a small model that guesses the next "
            "tokens, which the main model then checks in one step.",
        ),
    ] = None
    draft_max: Annotated[
        int | None,
        _count(
            "--draft-max",
            "--spec-draft-n-max",
            help="The most tokens that speculative decoding guesses in one step.",
        ),
    ] = None
    draft_min: Annotated[
        int | None,
        _count(
            "--draft-min",
            "--spec-draft-n-min",
            help="The fewest guessed tokens that speculative decoding checks; a shorter guess is "
            "dropped. 0 sets no minimum.",
        ),
    ] = None
    draft_p_min: Annotated[
        float | None,
        _count(
            *("--draft-p-min", "--spec-draft-p-min"),
            help="The draft model stops guessing at a token to which it gives less than this "
            "probability. 0 sets no minimum.",
        ),
    ] = None
    mmproj: Annotated[
        str | None,
        _flag(
            "--mmproj",
            "-mm",
            metavar="FILE",
            help="The projector (mmproj) file that lets the model read images or audio. The "
            "default is the one that comes with the model, if any.",
        ),
    ] = None
    no_mmproj: Annotated[
        bool,
        _flag(
            "--no-mmproj",
            help="Do not load the model's projector, which it needs only to read images or audio.",
        ),
    ] = False
    image_max_tokens: Annotated[
        int | None,
        _count(
            "--image-max-tokens",
            help="The most tokens that one picture may take; a larger picture is scaled down. 0 "
            "uses the projector's own limit.",
        ),
    ] = None
    no_speculation: Annotated[
        bool,
        _flag(
            "--no-speculation",
            help="Turn off speculative decoding, which guesses several tokens ahead and checks "
            "them in one step.",
        ),
    ] = False
    no_own_kernels: Annotated[
        bool,
        _flag(
            "--no-own-kernels",
            help="Compute with llama.cpp's CPU kernels only, instead of llamarunner's own.",
        ),
    ] = False
    sandbox: Annotated[
        bool,
        _flag("--sandbox", help="Run the model in a sandboxed process, if you do not trust it."),
    ] = False
    isolate: Annotated[
        bool,
        _flag("--isolate", help="Run the model in a process of its own, which is not confined."),
    ] = False
    memory_limit: Annotated[
        int | None,
        _count(
            "--memory-limit",
            help="With --sandbox or --isolate: the most memory, in MiB, that the process may use.",
        ),
    ] = None
    prompt_cache: Annotated[
        str | None,
        _flag(
            "--prompt-cache",
            metavar="DIR",
            help="Keep long prompts in this folder, so that later runs need not read them again.",
        ),
    ] = None
    prompt_cache_mib: Annotated[
        int | None,
        _count(
            "--prompt-cache-mib", help="The most that folder may hold, in MiB. 4096 if left out."
        ),
    ] = None
    verbose: Annotated[bool, _flag("--verbose", "-v", help="Write a detailed log to stderr.")] = (
        False
    )

    def worker(self) -> bool | Literal["process"]:
        """As `LlamaRunner` takes `sandbox`."""
        return self.sandbox or (self.isolate and "process")

    def options(self) -> LlamaModelOptions:
        context = {key: getattr(self, name) for key, name in _CONTEXT_FLAGS.items()} | {
            "nCtxAutoMax": 0 if self.ctx_size == 0 else None,
            "flashAttn": {"on": True, "off": False}.get(self.flash_attn),
            "speculation": False if self.no_speculation else None,
            "ownKernels": False if self.no_own_kernels else None,
        }
        options = {
            "useMmap": not self.no_mmap,
            "useMlock": self.mlock,
            "checkTensors": self.check_tensors,
            "nGpuLayers": self.n_gpu_layers,
            "imageMaxTokens": self.image_max_tokens,
            "context": present(context),
        }
        return cast(LlamaModelOptions, present(options))

    def recipe(self, adapters: list[str]) -> Recipe:
        if self.no_mmproj and self.mmproj is not None:
            raise OptionError("--mmproj cannot be combined with --no-mmproj")
        return Recipe(
            self.model,
            self.options(),
            projector=False if self.no_mmproj else self.mmproj,
            draft=False if self.no_speculation and self.model_draft is None else self.model_draft,
            adapters=adapters,
            sandbox=self.worker(),
            memory_limit_mib=self.memory_limit,
            prompt_cache=self.prompt_cache,
            prompt_cache_mib=self.prompt_cache_mib,
        )

    def start_logging(self) -> None:
        if self.verbose:
            logging.basicConfig(format="%(message)s", handlers=[LogLines()])
            logging.getLogger("llamarunner").setLevel(logging.DEBUG)

    async def load(self, adapters: list[str]) -> LlamaRunner:
        """Use it as `async with await flags.load(...) as runner`."""
        self.start_logging()
        with naming_flags():
            return await self.recipe(adapters).load()

    def load_blocking(self, adapters: list[str]) -> sync.LlamaRunner:
        self.start_logging()
        with naming_flags():
            return sync.load(**self.recipe(adapters)._asdict())
