"""`llamarunner inspect`."""

import json
from typing import Annotated

import msgspec
import typer
from rich.filesize import decimal
from rich.table import Column, Table
from rich.text import Text

from .. import sync
from ..types import LlamaInfo
from .models import Model, find
from .tables import show
from .terminal import one_line, write

_LONGEST_VALUE = 100


def _special_tokens(runner: sync.LlamaRunner, info: LlamaInfo) -> dict[str, str]:
    def spelled(tokens: list[int]) -> str:
        return ", ".join(f"{token} {runner.detokenize([token])}" for token in tokens)

    return {
        name: spelled(tokens if isinstance(tokens, list) else [tokens])
        for name, tokens in msgspec.to_builtins(info.specialTokens).items()
    }


def _quantization(info: LlamaInfo) -> str:
    from gguf import LlamaFileType

    names = {str(kind.value): kind.name.partition("_")[2] for kind in LlamaFileType}
    return names.get(info.metadata.get("general.file_type", ""), "unknown")


def _summary(info: LlamaInfo) -> dict[str, str]:
    return {
        "architecture": info.architecture,
        "quantization": _quantization(info),
        "parameters": f"{info.nParams:,}",
        "weights": decimal(info.sizeBytes),
        "layers": f"{info.nLayers:,}",
        "embedding width": f"{info.nEmbd:,}",
        "vocabulary": f"{info.nVocab:,}",
        "trained context": f"{info.nCtxTrain:,}",
        "generates text": "yes" if info.canGenerate else "no",
        "chat template": "no" if info.chatTemplate is None else "yes",
        "fingerprint": info.fingerprint,
    }


def _section(title: str, facts: dict[str, str]) -> list[Text | Table]:
    table = Table.grid(Column(style="cyan"), Column(overflow="fold"), padding=(0, 2))
    for name, value in facts.items():
        table.add_row(one_line(name), one_line(value))
    return [Text(title, "bold"), table, Text()]


def _shortened(value: str) -> str:
    return value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}..."


def inspect(
    model: Model,
    as_json: Annotated[bool, typer.Option("--json", help="Print it all, as JSON.")] = False,
    sandbox: Annotated[bool, typer.Option("--sandbox", help="Read it confined.")] = False,
) -> None:
    """Show a model's shape, special tokens and metadata."""
    path = find(model)
    with sync.LlamaRunner(sandbox=sandbox) as runner:
        runner.initialize({"context": {"nCtx": 32, "nBatch": 32, "nUbatch": 32}}, path)
        info = runner.info()
        if as_json:
            facts = {"path": str(path), **msgspec.to_builtins(info)}
            del facts["context"]  # ours, not the model's
            write(json.dumps(facts, indent=2) + "\n")
            return
        tokens = _special_tokens(runner, info)
    system = {
        "llama.cpp": info.system.engineCommit,
        "devices": ", ".join(info.system.devices),
        "features": info.system.features.strip(" |"),
    }
    show(
        *_section("Model", {"path": str(path)} | _summary(info)),
        *_section("Special tokens", tokens),
        *_section("Metadata", {key: _shortened(value) for key, value in info.metadata.items()}),
        *_section("System", system)[:-1],
    )
