"""Streams tensors into a GGUF in small blocks, so that memory does not grow with the model."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType, LlamaFileType
from numpy.typing import NDArray

from .._job import Job
from ._blueprint import Blueprint, TensorSpec
from ._progress import converting
from ._reading import DamagedError
from ._safetensors import Floats, StoredTensor

# The types written here. The engine's quantizer makes the others from one of these.
DIRECT_TYPES = {
    "F32": LlamaFileType.ALL_F32,
    "F16": LlamaFileType.MOSTLY_F16,
    "BF16": LlamaFileType.MOSTLY_BF16,
    "Q8_0": LlamaFileType.MOSTLY_Q8_0,
}

_BLOCK_VALUES = 1 << 18
_LARGEST_HALF = float(np.finfo(np.float16).max)


def write_gguf(
    path: Path,
    blueprint: Blueprint,
    tensors: list[tuple[TensorSpec, StoredTensor]],
    type_name: str,
    job: Job,
) -> None:
    writer = blueprint.writer
    writer.add_file_type(DIRECT_TYPES[type_name])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    contents: list[Iterator[NDArray[Any]]] = []
    for name, values in blueprint.computed.items():
        writer.add_tensor_info(name, values.shape, values.dtype, values.nbytes)
        contents.append(iter([values]))
    stored = {spec.source: tensor for spec, tensor in tensors}
    for spec, tensor in tensors:
        kind = _storage_type(spec, GGMLQuantizationType[type_name])
        size = math.prod(gguf.quant_shape_to_byte_shape(spec.target_shape, kind))
        writer.add_tensor_info(spec.target, spec.target_shape, np.dtype(np.float32), size, kind)
        contents.append(_encode(tensor.name, _blocks(spec, stored), kind))
    total = sum(info.nbytes for info in writer.tensors[0].values())
    try:
        writer.write_header_to_file(path)
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    finally:
        writer.close()

    # The writer takes only whole tensors, so the data is appended here.
    with path.open("ab") as file, converting(job, total) as reach:
        done = 0
        for blocks in contents:
            writer.write_padding(file, file.tell())
            for block in blocks:
                job.checkpoint()
                file.write(block.tobytes())
                reach(done := done + block.nbytes)
        writer.write_padding(file, file.tell())


def _storage_type(spec: TensorSpec, wanted: GGMLQuantizationType) -> GGMLQuantizationType:
    if not spec.is_reducible:
        return GGMLQuantizationType.F32
    values_per_block, _ = gguf.GGML_QUANT_SIZES[wanted]
    return GGMLQuantizationType.F16 if spec.shape[-1] % values_per_block else wanted


def _blocks(spec: TensorSpec, stored: dict[str, StoredTensor]) -> Iterator[Floats]:
    """The values of the target tensor, a few rows at a time."""
    head_size = spec.rotary_head_size
    group = head_size or 1
    rows = group * max(1, _BLOCK_VALUES // (group * math.prod(spec.shape[1:])))
    for block in stored[spec.source].blocks(rows):
        yield _interleave_halves(block, head_size) if head_size else block
    if spec.segment_table:
        [(first, second)] = stored[spec.segment_table].blocks(2)
        for block in stored[spec.source].blocks(rows):
            yield block + (second - first)


def _encode(
    name: str, blocks: Iterator[Floats], kind: GGMLQuantizationType
) -> Iterator[NDArray[Any]]:
    # Q8_0 keeps its scales as halves.
    limit = {"F16": _LARGEST_HALF, "Q8_0": 127 * _LARGEST_HALF}.get(kind.name, math.inf)
    for block in blocks:
        largest = float(np.abs(block).max())
        if not math.isfinite(largest):
            raise DamagedError(f"{name} holds NaN or infinity")
        if largest > limit:
            raise DamagedError(f"{name} holds values too large for {kind.name}; use BF16")
        # A block of denormal weights overflows 1/scale, harmlessly: its stored scale is zero.
        with np.errstate(all="ignore"):
            encoded = gguf.quantize(block, kind)
        yield encoded


def _interleave_halves(rows: Floats, head_size: int) -> Floats:
    """transformers rotates row i of a head with row i + half; the engine, with its neighbour."""
    order = np.arange(len(rows)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
    return rows[order.ravel()]
