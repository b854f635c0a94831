"""What the lists of models say of each."""

from datetime import datetime, timezone
from typing import Any

from ...types import LlamaInfo


def weight_type(info: LlamaInfo) -> str:
    """The weights' type, which follows the architecture and the size in the description."""
    return info.description.split(" ", 2)[-1]


def details(info: LlamaInfo) -> dict[str, Any]:
    """In Ollama's form, which llama-server gives too."""
    size = f"{info.nParams / 1e9:.1f}B" if info.nParams >= 1e9 else f"{info.nParams / 1e6:.0f}M"
    return {
        "parent_model": "",
        "format": "gguf",
        "family": info.architecture,
        "families": [info.architecture],
        "parameter_size": size,
        "quantization_level": weight_type(info),
    }


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat().replace("+00:00", "Z")
