import gguf
import numpy as np
import pytest

from llamarunner import load
from llamarunner._host.memory import Memory
from llamarunner._runner import fitting as _fitting
from tests.support.tiny_models import _Model


@pytest.fixture(scope="package")
def large(tmp_path_factory):
    """Llama 3.1 8B's layers in Q4_K: 3.7 GiB of weights, and 128 KiB of cache for each token.

    The weights are a hole in the file, so they take no disk.
    """
    model = _Model(tmp_path_factory.mktemp("large") / "large.gguf", "llama", 0)
    writer = model.writer
    writer.add_embedding_length(4096)
    writer.add_context_length(131072)
    writer.add_block_count(32)
    writer.add_feed_forward_length(14336)
    writer.add_head_count(32)
    writer.add_head_count_kv(8)
    writer.add_layer_norm_rms_eps(1e-5)
    model.vocabulary()
    layer = dict.fromkeys(("attn_q", "attn_output"), (4096, 4096))
    layer |= dict.fromkeys(("attn_k", "attn_v"), (1024, 4096))
    layer |= dict.fromkeys(("ffn_gate", "ffn_up"), (14336, 4096)) | {"ffn_down": (4096, 14336)}
    layer |= dict.fromkeys(("attn_norm", "ffn_norm"), (4096,))
    shapes = {f"blk.{index}.{name}": shape for index in range(32) for name, shape in layer.items()}
    shapes |= {"token_embd": (len(model.printable), 4096), "output_norm": (4096,)}
    total = 0
    for name, shape in shapes.items():
        kind = gguf.GGMLQuantizationType["Q4_K" if len(shape) == 2 else "F32"]
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        size = int(np.prod(shape)) // block * block_bytes
        writer.add_tensor_info(f"{name}.weight", shape, np.dtype("f4"), size, kind)
        total += size
    writer.write_header_to_file(model.path)
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    with model.path.open("r+b") as file:
        file.truncate(model.path.stat().st_size + total + gguf.GGUF_DEFAULT_ALIGNMENT)
    return model.path


@pytest.fixture
def machine(monkeypatch):
    """`machine(free, limit)` sets the GiB that loading finds."""

    def machine(free, limit=None):
        memory = Memory(int(free * 2**30), int((limit or free) * 2**30))
        monkeypatch.setattr(_fitting, "measure_memory", lambda: memory)

    return machine


@pytest.fixture
def plan(large, machine):
    """What `load` would do with this many GiB."""

    async def plan(free, limit=None, model=large, options=None, **context):
        machine(free, limit)
        options = {"dryRun": True, "nGpuLayers": 0, "context": context} | (options or {})
        async with load(model, options) as runner:
            return await runner.info()

    return plan
