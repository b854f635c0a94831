"""Turns a model's name into a GGUF file: finding, downloading, converting and quantizing.

Every function here blocks. Heavy libraries are imported only by the step that needs them.
"""

from ._quantize import quantize
from ._resolve import convert_model, resolve_model, resolve_with_projector

__all__ = [
    "convert_model",
    "quantize",
    "resolve_model",
    "resolve_with_projector",
]
