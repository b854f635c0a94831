"""Turns a model's name into a GGUF file: finding, downloading, converting and quantizing.

Every function here blocks. Heavy libraries are imported only by the step that needs them.
"""

from ._job import LoadProgress
from ._names import ONLY_ON_THE_HUB, is_peft_path, short_name
from ._quantize import quantize
from ._resolve import convert_model, resolve_adapter, resolve_model, resolve_with_companions
from ._waiting import OnProgress, in_thread

__all__ = [
    "ONLY_ON_THE_HUB",
    "LoadProgress",
    "OnProgress",
    "convert_model",
    "in_thread",
    "is_peft_path",
    "quantize",
    "resolve_adapter",
    "resolve_model",
    "resolve_with_companions",
    "short_name",
]
