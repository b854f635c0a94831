import json
import re
import tracemalloc

import gguf
import numpy as np
import pytest

from llamarunner._errors import ModelError, OptionError
from llamarunner._models import convert_model, resolve_model
from tests.models.checkpoints import (
    VOCAB_SIZE,
    edit_json,
    random_weights,
    write_checkpoint,
    write_json,
    write_safetensors,
)
from tests.models.helpers import matrix_type, metadata, names_in, tensor_types
from tests.support import tiny_models


@pytest.fixture
def folder(tmp_path, cache):
    return write_checkpoint(tmp_path / "model")


@pytest.fixture
def output(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "model.gguf"


def weights_of(folder):
    return random_weights(json.loads((folder / "config.json").read_text()))


def refusal(folder, output):
    """The one-line error of a conversion that must leave no file behind."""
    with pytest.raises(ModelError) as caught:
        convert_model(folder, output)
    assert names_in(output.parent) == []
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("type_name", "tolerance"),
    [("F32", 1e-7), ("F16", 1e-3), ("BF16", 1e-2), ("Q8_0", 1e-2), ("Q4_0", 0.15)],
)
def test_each_type_keeps_the_values(folder, output, type_name, tolerance):
    assert convert_model(folder, output, quantize=type_name.lower()) == output
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(output).tensors}
    up = tensors["blk.1.ffn_up.weight"]
    expected = weights_of(folder)["model.layers.1.mlp.up_proj.weight"]
    error = np.abs(gguf.dequantize(up.data, up.tensor_type) - expected).max()
    assert error < tolerance * np.abs(expected).max()
    assert up.tensor_type.name == type_name
    assert tensors["output_norm.weight"].tensor_type.name == "F32"
    assert names_in(output.parent) == [output.name]


def test_converting_and_resolving_give_the_same_file(folder, output):
    assert matrix_type(convert_model(folder, output)) == "Q8_0"
    assert output.read_bytes() == resolve_model(folder).read_bytes()
    assert matrix_type(convert_model(f"{folder}:BF16", output)) == "BF16"


def test_rows_that_do_not_fill_blocks_stay_f16(tmp_path, output):
    convert_model(write_checkpoint(tmp_path / "model", intermediate_size=80), output)
    types = tensor_types(output)
    assert (types["blk.0.ffn_down.weight"], types["blk.0.ffn_up.weight"]) == ("F16", "Q8_0")


def test_memory_stays_far_below_the_largest_tensor(tmp_path, output):
    folder = write_checkpoint(
        tmp_path / "model", hidden_size=256, intermediate_size=24576, num_hidden_layers=1
    )
    convert_model(write_checkpoint(tmp_path / "imports"), output)
    tracemalloc.start()
    try:
        convert_model(folder, output)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 256 * 24576 * 4 / 2


def test_special_tokens_and_templates_are_carried_over(folder, output):
    write_json(folder / "generation_config.json", {"eos_token_id": [2, 3]})
    templates = [{"name": "default", "template": "A"}, {"name": "tool_use", "template": "B"}]
    edit_json(
        folder / "tokenizer_config.json",
        chat_template=templates,
        bos_token={"content": "<|begin|>"},
    )
    fields = metadata(convert_model(folder, output))
    assert [fields[f"tokenizer.ggml.{name}_token_id"] for name in ("bos", "eos", "eot")] == [
        0,
        2,
        3,
    ]
    assert fields["tokenizer.chat_template"] == "A"
    assert fields["tokenizer.chat_template.tool_use"] == "B"
    kinds = dict(
        zip(fields["tokenizer.ggml.tokens"], fields["tokenizer.ggml.token_type"], strict=True)
    )
    assert len(kinds) == VOCAB_SIZE
    assert kinds["<|stop|>"] == gguf.TokenType.CONTROL
    assert kinds["<tool>"] == gguf.TokenType.USER_DEFINED
    assert kinds[f"[PAD{VOCAB_SIZE - 1}]"] == gguf.TokenType.UNUSED

    (folder / "chat_template.jinja").write_bytes("\ufeffC\r\nD".encode())
    assert metadata(convert_model(folder, output))["tokenizer.chat_template"] == "C\nD"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_saved_by_an_editor_converts_the_same(folder, output, encoding):
    expected = convert_model(folder, output).read_bytes()
    config = json.loads((folder / "config.json").read_text()) | {"hidden_size": 64.0}
    (folder / "config.json").write_text(json.dumps(config, indent=1), encoding, newline="\r\n")
    assert convert_model(folder, output).read_bytes() == expected


ADVICE = {"Classification": "is not supported by llama.cpp"} | dict.fromkeys(
    (
        "the architecture 'qwen2'",
        "already quantized",
        "'yarn' RoPE",
        "pre-tokenizer (Whitespace)",
        "pre-",
        "NFKC normalizer",
        "SentencePiece",
    ),
    "needs the convert extra; run `pip install 'llamarunner[convert]'`, or use a GGUF of it",
)


@pytest.mark.parametrize(
    ("file", "changes", "cause"),
    [
        ("config", {"model_type": "qwen2"}, "the architecture 'qwen2'"),
        ("config", {"architectures": ["LlamaForSequenceClassification"]}, "Classification"),
        ("config", {"auto_map": {"AutoModel": "own.Model"}}, "code of its own"),
        ("config", {"quantization_config": {"bits": 4}}, "already quantized"),
        ("config", {"hidden_act": "gelu"}, "the activation 'gelu'"),
        ("config", {"rope_scaling": {"type": "longrope", "factor": 2}}, "'longrope' RoPE"),
        ("config", {"rope_parameters": {"rope_type": "yarn"}}, "'yarn' RoPE"),
        ("config", {"partial_rotary_factor": 0.5}, "partial RoPE"),
        ("config", {"num_hidden_layers": 1}, "the tensor model.layers.1."),
        ("tokenizer", {"pre_tokenizer": {"type": "Whitespace"}}, "pre-tokenizer (Whitespace)"),
        ("tokenizer", {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True}}, "pre-"),
        ("tokenizer", {"normalizer": {"type": "NFKC"}}, "NFKC normalizer"),
        ("tokenizer", {"post_processor": {"type": "RobertaProcessing"}}, "RobertaProcessing"),
        ("tokenizer", {"model": {"type": "BPE", "byte_fallback": True}}, "SentencePiece"),
        ("tokenizer", {"model": {"type": "Unigram", "vocab": [["a", 0]]}}, "byte-level BPE"),
        ("tokenizer", {"added_tokens": [{"id": 300, "content": "a"}]}, "holds 'a' twice"),
        ("tokenizer", {"added_tokens": [{"id": 300, "content": "<a>", "rstrip": True}]}, "'<a>'"),
        ("tokenizer_config", {"eos_token": None}, "without an end-of-text token"),
    ],
)
@pytest.mark.usefixtures("without_extra")
def test_what_is_not_verified_is_refused(folder, output, file, changes, cause):
    edit_json(folder / f"{file}.json", **changes)
    message = refusal(folder, output)
    assert cause in message
    assert message.endswith(ADVICE.get(cause, "is not supported; use a GGUF of this model"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hidden_size": "wide"}, "hidden_size"),
        ({"num_attention_heads": 0}, "num_attention_heads"),
        ({"num_key_value_heads": 3}, "over 3 KV heads"),
        ({"num_hidden_layers": 3}, "the weights lack model.layers.2."),
        ({"attention_bias": True}, "the weights lack model.layers.0.self_attn.q_proj.bias"),
        ({"intermediate_size": 32}, "has shape (96, 64), but config.json implies (32, 64)"),
        ({"vocab_size": 100}, "do not fit the vocab_size of 100"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "RoPE scaling in config.json is incomplete"),
    ],
)
def test_a_config_that_contradicts_the_model_is_explained(folder, output, changes, cause):
    edit_json(folder / "config.json", **changes)
    assert cause in refusal(folder, output)


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("model.safetensors", lambda data: b"", "cut short"),
        ("model.safetensors", lambda data: data[:100], "cut short"),
        ("model.safetensors", lambda data: data[: len(data) // 2], "lies past its end"),
        ("model.safetensors", lambda data: b"<!DOCTYPE html>", "not a safetensors file"),
        ("model.safetensors", lambda data: b"version https://git-lfs", "Git LFS pointer"),
        ("model.safetensors", lambda data: data.replace(b'"shape"', b'"shope"'), "malformed"),
        ("model.safetensors", lambda data: data.replace(b'"F32"', b'"F16"'), "not its shape's"),
        ("config.json", lambda data: data[:-1], "config.json is malformed"),
        ("tokenizer.json", lambda data: b"[]", "tokenizer.json is malformed"),
    ],
)
def test_a_damaged_file_is_named(folder, output, file, damage, cause):
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    message = refusal(folder, output)
    assert file in message
    assert cause in message


@pytest.mark.parametrize(
    "file", ["config.json", "tokenizer.json", "model-00002-of-00002.safetensors"]
)
def test_a_missing_file_is_named(tmp_path, output, file):
    folder = write_checkpoint(tmp_path / "model", shards=2)
    (folder / file).unlink()
    assert refusal(folder, output).endswith(f"it lacks {file}")


def test_integer_weights_are_refused(folder, output):
    write_safetensors(folder / "model.safetensors", weights_of(folder), "I8")
    assert "the type I8" in refusal(folder, output)


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (1e6, "values too large for F16")])
def test_a_failure_midway_keeps_the_old_destination(folder, output, value, cause):
    weights = weights_of(folder)
    weights["lm_head.weight"][-1, -1] = value
    write_safetensors(folder / "model.safetensors", weights)
    output.write_bytes(b"GGUF before")
    with pytest.raises(ModelError, match=f"lm_head.weight holds {cause}"):
        convert_model(folder, output, quantize="F16")
    assert output.read_bytes() == b"GGUF before"
    assert names_in(output.parent) == [output.name]


def test_a_gguf_is_quantized_instead(tmp_path, output):
    source = tiny_models.write_llama(tmp_path / "ggufs/tiny.gguf")
    assert matrix_type(convert_model(source, output, quantize="Q4_0")) == "Q4_0"
    assert matrix_type(convert_model(source.parent, output, quantize="Q8_0")) == "Q8_0"
    with pytest.raises(ModelError, match="needs no conversion"):
        convert_model(source, output)


def test_bad_arguments_are_option_errors(folder, output):
    for name, destination, type_name, message in (
        (folder, output, "Q9", "quantize: unknown type 'Q9'"),
        (f"{folder}:F16", output, "Q8_0", "contradicts"),
        (folder, output.parent, None, "not a regular file"),
        (folder, output / "m.gguf", None, "no such folder"),
        (folder, folder / "model.safetensors", None, "is the source"),
    ):
        with pytest.raises(OptionError, match=re.escape(message)):
            convert_model(name, destination, quantize=type_name)
