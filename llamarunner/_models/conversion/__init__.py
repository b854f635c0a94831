"""Converts a safetensors model to GGUF, without torch.

A blueprint, made from the small files alone, lists every tensor and its shape. So a model that is
not understood in full is refused, mostly before its weights are downloaded.
"""

from ._conversion import DEFAULT_TYPES, PROJECTOR_TYPE, Conversion, ProjectorConversion

__all__ = ["DEFAULT_TYPES", "PROJECTOR_TYPE", "Conversion", "ProjectorConversion"]
