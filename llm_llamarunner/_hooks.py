"""What `llm` asks of a plugin."""

from collections.abc import Callable
from typing import Any

import llm

from . import _registry
from ._commands import commands
from ._errors import PluginError, warn_once
from ._models import AsyncLlamaRunner, LlamaRunner, LlamaRunnerEmbedding


def _entries(kind: str) -> dict[str, _registry.Entry]:
    try:
        entries = _registry.read()
    except PluginError as error:
        warn_once(f"llamarunner's models are left out: {error}")  # other plugins' still work
        return {}
    return {name: entry for name, entry in entries.items() if entry.kind == kind}


@llm.hookimpl
def register_commands(cli: Any) -> None:
    cli.add_command(commands)


@llm.hookimpl
def register_models(register: Callable[..., None]) -> None:
    for name, entry in _entries("chat").items():
        register(LlamaRunner(name, entry), AsyncLlamaRunner(name, entry), aliases=[name])


@llm.hookimpl
def register_embedding_models(register: Callable[..., None]) -> None:
    for name, entry in _entries("embedding").items():
        register(LlamaRunnerEmbedding(name, entry), aliases=[name])
