"""One of a server's models, which may or may not be loaded."""

import math
import os
import time
from dataclasses import dataclass
from typing import Any, cast

from ..._errors import OptionError
from ..._fields.server import translate_fields
from ..._models._names import split_at_colon
from ..._runner.load import Recipe, companions_mib, find_files
from ..._runner.runner import LlamaRunner
from ...types import LlamaInfo, LlamaModelOptions
from .latencies import Latencies
from .slots import SlotTable
from .spec import ModelSpec

# What a worker process holds before it has a model.
_WORKER_BYTES = 40 << 20


@dataclass
class Adapter:
    id: int
    path: str
    scale: float


def _file_name(model: str) -> str | None:
    path = os.path.expanduser(model)
    # A folder's name may end in the type of weights to convert it to.
    is_path = os.path.exists(path) or os.path.exists(split_at_colon(path)[0])
    return os.path.basename(os.path.abspath(path)) if is_path else None


class ServedModel:
    info: LlamaInfo
    """From its last load, or from a dry run. So are the next two."""
    default_options: dict[str, Any]
    """Those of a request that sets none."""
    token_texts: dict[str, str]
    """Of `bos_token` and `eos_token`."""

    def __init__(self, spec: ModelSpec, runner: LlamaRunner | None = None) -> None:
        """A `runner` stays its owner's to load and close."""
        self.spec = spec
        self.runner = runner
        self.is_borrowed = runner is not None
        self.options = spec.options
        self.adapters = [Adapter(at, *each) for at, each in enumerate(spec.adapters)]
        self.slots = SlotTable()
        self.longest_sequence = 0
        self.latencies = Latencies()
        self.admitted = 0
        """Choices that run or wait."""
        self.users = 0
        """Requests that hold the runner."""
        self.is_draining = False
        """It is to be unloaded, so it takes no more users."""
        self.last_used = time.monotonic()
        self.keep_alive = math.inf if spec.keep_alive is None else spec.keep_alive
        self.file_name = None if spec.alias else _file_name(spec.model)
        """If its name is a path: the last part of that, which the pool makes unique."""
        self._recipe = Recipe(
            spec.model,
            projector=spec.projector,
            draft=spec.draft_model,
            sandbox=spec.sandbox or False,
            memory_limit_mib=spec.memory_limit_mib,
            prompt_cache=spec.prompt_cache,
            prompt_cache_mib=spec.prompt_cache_mib,
        )

    @property
    def name(self) -> str:
        return self.spec.name or self.info.metadata.get("general.name", self.info.architecture)

    @property
    def bare_name(self) -> str:
        """A name that tells no folder."""
        return self.file_name or self.name

    @property
    def names(self) -> list[str]:
        return [self.name, self.bare_name, *self.spec.other_names]

    @property
    def modalities(self) -> list[str]:
        """Only loading a projector tells what it reads. Nearly all read pictures."""
        return list(self.info.modalities) or (["image"] if self._recipe.projector else [])

    @property
    def chat_template(self) -> str | None:
        return self.spec.chat_template or self.info.chatTemplate

    @property
    def expiry(self) -> float:
        """When it is to be unloaded, on the monotonic clock."""
        return math.inf if self.users or self.is_borrowed else self.last_used + self.keep_alive

    @property
    def extra_bytes(self) -> int:
        """What it takes besides the engine's estimate."""
        return (companions_mib(self._recipe) << 20) + (_WORKER_BYTES if self.spec.sandbox else 0)

    @property
    def needed_bytes(self) -> int:
        return self.info.memory.totalBytes + self.extra_bytes

    def describe(self, info: LlamaInfo) -> None:
        self.info = info
        self.slots.resize(info.context.nSeqMax)

    async def study(self, runner: LlamaRunner) -> None:
        """Learns what clients may ask about while it is not loaded."""
        self.describe(info := await runner.info())
        translation = await translate_fields(runner, {}, self.spec.defaults, info.metadata)
        self.default_options = translation.options
        tokens = {"bos_token": info.specialTokens.bos, "eos_token": info.specialTokens.eos}
        self.token_texts = {
            name: "" if token is None else await runner.detokenize([token])
            for name, token in tokens.items()
        }
        # A name that the engine does not know would become every chat's whole prompt.
        if (name := self.spec.chat_template) and "{" not in name:
            chat: Any = {"messages": [{"role": "user", "content": "a"}], "chatTemplate": name}
            if await runner.formatChat(chat) == name:
                raise OptionError(f"the chat template {name[:100]!r} is neither Jinja nor a name")

    async def find(self) -> None:
        """Downloads and converts its files. From here on it opens only those."""
        names = [adapter.path for adapter in self.adapters]
        self._recipe = await find_files(self._recipe._replace(adapters=names))

    async def _start(self, options: LlamaModelOptions) -> LlamaRunner:
        runner = await self._recipe._replace(options=options).load()
        try:
            await self.study(runner)
        except BaseException:
            await runner.aclose()
            raise
        return runner

    async def dry_run(self, most_bytes: int, context: dict[str, Any]) -> None:
        """Chooses the options that it will load with. `context` fills what its own leaves out."""
        own: Any = self.spec.options
        bound = max(1, (most_bytes - (_WORKER_BYTES if self.spec.sandbox else 0)) >> 20)
        options = {"fitMemoryMiB": bound} | own | {"context": context | own.get("context", {})}
        await (await self._start(cast(LlamaModelOptions, options | {"dryRun": True}))).aclose()
        chosen = self.info.context
        # Fix the chosen options, so that its size and context do not depend on what else is loaded.
        context = {key: chosen[key] for key in ("nCtx", "nSeqMax", "nUbatch", "swaFull")}
        context["ramCacheMiB"] = self.info.memory.ramCacheBytes >> 20
        context["nCtxTotal"] = chosen.nCtxTotal
        self.options = own | {"context": context | own.get("context", {})}

    async def load(self) -> None:
        self.runner = await self._start(self.options)
        self.last_used = time.monotonic()

    async def unload(self) -> None:
        runner, self.runner = self.runner, None
        if runner:
            await runner.aclose()
