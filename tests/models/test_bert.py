import shutil
import struct
from pathlib import Path

import gguf
import numpy as np
import pytest
from huggingface_hub import snapshot_download

import llamarunner
from llamarunner._errors import ModelError
from llamarunner._host.files import link_or_copy
from llamarunner._models import convert_model, resolve_model
from tests import reference
from tests.models.checkpoints import edit_json, write_json

EMBEDDINGS = reference.read("embeddings")
RERANK = reference.read("rerank")


@pytest.fixture(scope="module")
def snapshot():
    wanted = ["*config.json", "modules.json", "tokenizer.json", "model.safetensors"]
    return snapshot_download(EMBEDDINGS["model"], allow_patterns=wanted)


@pytest.fixture
def folder(snapshot, tmp_path):
    """The embedding model as links, which `edit_json` replaces."""
    return shutil.copytree(
        snapshot, tmp_path / "model", copy_function=lambda *paths: link_or_copy(*map(Path, paths))
    )


def holds_number(path, key, value):
    """Looks for one field in the bytes, since parsing a real vocabulary takes seconds."""
    return key.encode() + struct.pack("<II", gguf.GGUFValueType.UINT32, value) in path.read_bytes()


async def test_the_embedder_matches_transformers():
    path = resolve_model(EMBEDDINGS["model"])
    assert path.name.startswith("F16")
    cases = EMBEDDINGS["cases"]
    async with llamarunner.load(path) as runner:
        for case in cases:
            assert await runner.tokenize(case["text"]) == case["tokens"]
        vectors = await runner.embed({"inputs": [case["text"] for case in cases]})
    assert np.allclose(vectors, [case["vector"] for case in cases], atol=2e-3)


async def test_a_cased_tokenizer_keeps_capitals_and_accents(folder, tmp_path):
    edit_json(folder / "tokenizer.json", normalizer={"type": "BertNormalizer", "lowercase": False})
    edit_json(folder / "tokenizer_config.json", do_lower_case=False)
    async with llamarunner.load(convert_model(folder, tmp_path / "m.gguf")) as runner:
        for case in EMBEDDINGS["cases"]:
            assert await runner.tokenize(case["text"]) == case["casedTokens"]


def test_the_cross_encoder_has_its_head_and_a_second_segment():
    path = resolve_model(RERANK["model"])
    assert holds_number(path, "bert.pooling_type", gguf.PoolingType.RANK)
    reader = gguf.GGUFReader(path)
    tensors = {tensor.name: tensor.data for tensor in reader.tensors}
    assert {"cls.weight", "cls.bias", "cls.output.weight", "cls.output.bias"} <= tensors.keys()
    offset = reader.fields["llamarunner.second_segment_offset"].contents()
    words, segments = tensors["token_embd.weight"], tensors["token_types.weight"]
    assert np.allclose(words[offset:] + segments[0], words[:offset] + segments[1], atol=2e-3)


async def test_a_cross_encoder_without_segments_is_refused():
    """Other converters write it so."""
    model = resolve_model(RERANK["model"]).read_bytes().replace(b"second_segment", b"x" * 14, 1)
    async with llamarunner.load(model) as runner:
        with pytest.raises(ModelError, match="load the model's safetensors"):
            await runner.rerank({"query": "Why?", "documents": ["Because."]})


@pytest.mark.parametrize("settings", [{"pooling_mode_cls_token": True}, {"pooling_mode": "cls"}])
def test_the_pooling_type_is_the_models_own(folder, tmp_path, settings):
    write_json(folder / "1_Pooling/config.json", settings)
    path = convert_model(folder, tmp_path / "m.gguf")
    assert holds_number(path, "bert.pooling_type", gguf.PoolingType.CLS)


@pytest.mark.parametrize(
    ("file", "changes", "cause"),
    [
        ("config", {"architectures": ["BertForTokenClassification"]}, "TokenClassification"),
        ("config", {"architectures": ["BertForSequenceClassification"]}, "more than one label"),
        ("config", {"position_embedding_type": "relative_key"}, "relative positions"),
        ("config", {"hidden_act": "relu"}, "'relu'"),
        ("1_Pooling/config", {"pooling_mode": "median"}, "median"),
        ("tokenizer", {"model": {"type": "Unigram", "vocab": []}}, "differently from XLM-R's"),
        ("tokenizer", {"normalizer": None}, "differently from BERT's"),
    ],
)
def test_what_is_not_verified_is_refused(folder, tmp_path, file, changes, cause):
    edit_json(folder / f"{file}.json", **changes)
    with pytest.raises(ModelError, match=f"{cause}.* use a GGUF"):
        convert_model(folder, tmp_path / "m.gguf")
