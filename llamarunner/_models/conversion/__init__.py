"""Converts a safetensors model or a PEFT adapter to GGUF.

Our own converter needs no torch. A blueprint, made from the small files alone, lists every tensor
and its shape. So a model that is not understood in full is found out, mostly before its weights are
downloaded. It then goes to llama.cpp's converter, unless that would get it wrong too.
"""

from ._adapter import AdapterConversion
from ._conversion import DECODER_TYPE, ENCODER_TYPE, PROJECTOR_TYPE, Conversion
from ._reading import MissingExtraError

__all__ = [
    "DECODER_TYPE",
    "ENCODER_TYPE",
    "PROJECTOR_TYPE",
    "AdapterConversion",
    "Conversion",
    "MissingExtraError",
]
