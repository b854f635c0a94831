"""`llamarunner inspect`."""

import json
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from rich.filesize import decimal
from rich.table import Column, Table
from rich.text import Text

from .. import sync
from .._backends.machine import machine_info
from ..types import LlamaDevice, LlamaInfo, LlamaMachineInfo
from .model_flags import MODEL_HELP, ModelFlags, ModelOption, naming_flags, one_model
from .models import find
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


def _device(device: LlamaDevice) -> str:
    free = f", {decimal(device.freeBytes)} free" if device.isGpu else ""
    return f"{device.description.strip()} ({decimal(device.memoryBytes)}{free})"


def _machine_sections(machine: LlamaMachineInfo) -> list[Text | Table]:
    devices = {device.name: _device(device) for device in machine.devices}
    if not any(device.isGpu for device in machine.devices):
        devices["GPU"] = "none found" if machine.system.supportsGpu else "not in this build"
    system = {
        "llama.cpp": machine.system.engineCommit,
        "CPU variant": machine.system.cpuVariant,
        "Own kernels": machine.system.kernels,
        "features": machine.system.features.strip(" |"),
    }
    return [*_section("Devices", devices), *_section("System", system)[:-1]]


def _memory(info: LlamaInfo) -> dict[str, str]:
    memory, context = info.memory, info.context
    sizes = {
        "weights, copied": memory.weightBytes,
        "weights, mapped": memory.mappedBytes,
        "KV cache": memory.kvCacheBytes,
        "compute buffers": memory.computeBytes,
        "RAM cache": memory.ramCacheBytes,
        "other": memory.otherBytes,
        "RAM when full": memory.totalBytes,
        "free RAM": memory.freeBytes,
        "on the GPU": memory.gpuBytes,
    }
    streams = f"{context.nCtx:,} tokens"
    if info.canGenerate:
        streams += f" a stream; {context.nSeqMax} streams share {context.nCtxTotal:,}"
    shown = {name: decimal(size) for name, size in sizes.items() if size}
    return {"context": streams} | shown | ({"refused": memory.refusal} if memory.refusal else {})


def _read(path: Path, flags: ModelFlags) -> tuple[LlamaInfo, dict[str, str]]:
    options = flags.options() | {"dryRun": True}
    with naming_flags(), sync.load(path, options, sandbox=flags.worker()) as runner:
        info = runner.info()
        return info, _special_tokens(runner, info)


def inspect(
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help=MODEL_HELP)] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the full details as JSON.")
    ] = False,
    sandbox: Annotated[
        bool,
        typer.Option(
            "--sandbox", help="Read the model in a sandboxed process, if you do not trust it."
        ),
    ] = False,
    isolate: Annotated[
        bool,
        typer.Option(
            "--isolate", help="Read the model in a process of its own, which is not confined."
        ),
    ] = False,
    ctx_size: Annotated[
        int | None,
        typer.Option(
            "--ctx-size",
            "-c",
            metavar="N",
            help="Estimate the memory for a context length of this many tokens.",
        ),
    ] = None,
    parallel: Annotated[
        int | None,
        typer.Option(
            "--parallel",
            "-np",
            metavar="N",
            help="Estimate the memory for this many replies generated at once.",
        ),
    ] = None,
    named: ModelOption = None,
) -> None:
    """Show a model's size, metadata and memory needs, and this machine's devices.

    The weights are not loaded. Without a MODEL, only the devices and the build are shown.
    """
    facts: dict[str, object] = {}
    sections: list[Text | Table] = []
    if model is not None or named is not None:
        path = find(model := one_model(model, named))
        info, tokens = _read(
            path, ModelFlags(model, ctx_size, parallel, sandbox=sandbox, isolate=isolate)
        )
        facts = {"path": str(path), **msgspec.to_builtins(info)}
        del facts["gpus"]
        metadata = {key: _shortened(value) for key, value in info.metadata.items()}
        sections = [
            *_section("Model", {"path": str(path)} | _summary(info)),
            *_section("Memory", _memory(info)),
            *_section("Special tokens", tokens),
            *_section("Metadata", metadata),
        ]
    machine = machine_info()
    if as_json:
        write(json.dumps(facts | msgspec.to_builtins(machine), indent=2) + "\n")
    else:
        show(*sections, *_machine_sections(machine))
