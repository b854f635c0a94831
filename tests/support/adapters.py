"""Random LoRA adapters for any model."""

import re

import gguf
import numpy as np

# What PEFT calls "all-linear".
LINEAR = r"blk\.\d+\.(attn_(q|k|v|qkv|gate|output)|ffn_(up|gate|down)|ssm_out)\.weight"


def write_adapter(model, path, *, seed, rank=16, names=LINEAR, strength=0.3, dtype=np.float16):
    reader, random = gguf.GGUFReader(model), np.random.default_rng(seed)
    writer = gguf.GGUFWriter(path, reader.fields["general.architecture"].contents())
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, rank * strength)
    for tensor in reader.tensors:
        if re.fullmatch(names, tensor.name):
            columns, rows, *experts = map(int, tensor.shape)
            for part, shape in (("a", (rank, columns)), ("b", (rows, rank))):
                values = random.standard_normal((*experts, *shape)) / shape[1] ** 0.5
                writer.add_tensor(f"{tensor.name}.lora_{part}", values.astype(dtype))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
