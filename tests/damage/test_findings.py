"""One case of each kind of damage that used to end the process, or to harm other streams."""

import shutil

import gguf
import numpy as np
import pytest

from llamarunner import ModelError, quantize
from tests.damage.trials import files, use
from tests.support.running import generate, read
from tests.support.scores import some_tokens
from tests.support.tiny_models import FIRST_BYTE, write_llama, write_lora


def value(key, new):
    def change(reader):
        reader.fields[key].parts[-1][0] = new

    return change


def tensor_row(reader, name):
    return next(each for each in reader.tensors if each.name == name).field.parts


def tensor_type(name, new):
    def change(reader):
        tensor_row(reader, name)[-2][0] = gguf.GGMLQuantizationType[new]

    return change


def misspelled(name):
    def change(reader):
        tensor_row(reader, name)[1][-1] ^= 1

    return change


def duplicate_token(reader):
    tokens = reader.fields["tokenizer.ggml.tokens"]
    tokens.parts[tokens.data[100]][0] ^= 1


def lost_byte(reader):
    tokens = reader.fields["tokenizer.ggml.tokens"]
    tokens.parts[tokens.data[FIRST_BYTE + "é".encode()[0]]][1] ^= 1


def not_numbers(reader):
    for tensor in reader.tensors:
        tensor.data[...] = np.nan


def damaged(path, change, folder):
    reader = gguf.GGUFReader(copy := shutil.copy(path, folder / "damaged.gguf"), "r+")
    change(reader)
    reader.data.flush()
    return copy


EPSILON = "attention.layer_norm_rms_epsilon"
FINDINGS = {
    "no layers": ("llama", value("llama.block_count", 0), r"damaged\.gguf .*n_layer"),
    "a duplicate token": ("llama", duplicate_token, r"damaged\.gguf .*token"),
    "a byte without a token": ("llama-spm", lost_byte, "no token for a byte"),
    "a check on the compute threads": ("llama", value(f"llama.{EPSILON}", -1), "eps >= 0"),
    "a product of integers": ("llama", tensor_type("blk.0.attn_k.weight", "I32"), "attn_k.* i32"),
    "a type that no kernel reads": ("llama", tensor_type("output.weight", "I8"), "output.* i8"),
    "a huge window": ("gemma3", value("gemma3.attention.sliding_window", 2**31), "window"),
    "a negative size": ("gemma4", value("gemma4.rope.dimension_count_swa", 2**31 + 32), "rope"),
    "an adapter of integers": ("adapter", tensor_type("blk.1.ffn_up.weight.lora_b", "I8"), "i8"),
    "an adapter of NaN": ("adapter", not_numbers, "an adapter is damaged"),
    "a draft that fails in use": ("draft", value(f"llama.{EPSILON}", -1), "eps >= 0"),
    "a head that fails in use": ("eagle3", value(f"eagle3.{EPSILON}", -1), "was unloaded.*eps"),
    "a head with spare layers": ("assistant", value("gemma4-assistant.block_count", 4), "layers"),
    "a missing matrix": ("tiling", misspelled("v.blk.0.attn_q.weight"), "lacks a tensor"),
    "a missing bias": ("mrope", misspelled("v.blk.0.attn_k.bias"), "lacks a tensor"),
    "missing positions": ("audio", misspelled("a.position_embd.weight"), "lacks the tensor"),
    "tiles of no size": ("tiling", value("clip.vision.image_size", 0), "image_size"),
    "pictures of a pixel": ("tiling", value("clip.vision.preproc_image_size", 1), "preproc_image"),
    "endless tiles": ("tiling", value("clip.vision.preproc_image_size", 2**20), "preproc_image"),
    "an encoder without layers": ("audio", value("clip.audio.block_count", 0), "block_count"),
    "a projector of NaN": ("tiling", not_numbers, "projector computed NaN"),
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("finding", FINDINGS)
async def test_it_is_a_model_error(finding, threads, tmp_path, tmp_path_factory):
    name, change, reason = FINDINGS[finding]
    model, path = files(name, tmp_path_factory.getbasetemp())
    with pytest.raises(ModelError, match=reason):
        await use(name, model, damaged(path, change, tmp_path), threads)


async def test_a_step_that_fails_on_its_threads_can_fail_again(start, tiny, tmp_path):
    broken = await start(damaged(tiny, value(f"llama.{EPSILON}", -1), tmp_path), nThreads=3)
    sound = await start(nThreads=3)
    expected = (await generate(sound)).tokens
    for _ in range(20):
        with pytest.raises(ModelError, match="eps >= 0"):
            await generate(broken)
    assert (await generate(sound, cachePrompt=False)).tokens == expected


@pytest.mark.parametrize("kind", ["F32", "Q8_0", "Q4_K_M"])
async def test_an_adapter_that_overflows_leaves_the_streams_beside_it_alone(start, tmp_path, kind):
    # Rows of 256 weights, as the K types need.
    model = quantize(write_llama(tmp_path / "wide.gguf", head_dim=64), tmp_path / "q.gguf", kind)
    runner = await start(model, nSeqMax=3, nUbatch=32, speculation=False)
    sound = write_lora(tmp_path / "adapter.gguf", seed=1, head_dim=64)
    adapter = await runner.loadAdapter(damaged(sound, value("adapter.lora.alpha", 1e30), tmp_path))
    plain = {"prompt": some_tokens(40), "maxGeneratedTokens": 40, "cachePrompt": False}
    expected = (await read(runner.createGenerationStream(plain))).tokens
    beside = runner.createGenerationStream(plain)
    with pytest.raises(ModelError, match="an adapter is damaged"):
        await generate(runner, some_tokens(100), lora=[{"id": adapter}])
    assert (await read(beside)).tokens == expected
    assert (await read(runner.createGenerationStream(plain))).tokens == expected
