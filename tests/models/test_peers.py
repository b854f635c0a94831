"""Repositories' settings against transformers and sentence-transformers, by both converters."""

import json
import re
import shutil
from contextlib import suppress

import numpy as np
import pytest
from huggingface_hub import snapshot_download

from llamarunner import load
from llamarunner._models.conversion import _families
from llamarunner._models.conversion._engine_converter import known_architectures
from llamarunner._models.conversion._reading import Metadata, UnsupportedError
from tests.models.checkpoints import edit_json, write_checkpoint, write_json
from tests.models.sentence_checkpoints import (
    NORMALIZE,
    WIDTH,
    add_modules,
    dense,
    pooling,
    write_bert,
)
from tests.models.test_engine_converter import EXACT
from tests.models.test_sentence_settings import POOLINGS, PROMPTS
from tests.support.running import SMOL

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.timeout(1800),
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.usefixtures("cache"),
]

TEXTS = ["The Café sat.", "a b", "the thing is in the other thing, and so on"]
PIPELINES = {
    **{mode: ([pooling(mode)], {}) for mode in POOLINGS},
    "flags": ([pooling(None, pooling_mode_max_tokens=True, pooling_mode_cls_token=True)], {}),
    "activations": ([pooling(), dense(WIDTH, 9, "GELU"), dense(9, 8, "ReLU")], {}),
    "prompt": ([pooling("lasttoken")], PROMPTS),
    "everything": (
        [
            pooling(["weightedmean", "cls", "mean"], include_prompt=False),
            dense(3 * WIDTH, 24),
            NORMALIZE,
            dense(24, 16, "Identity", bias=False),
        ],
        {"transformer": {"max_seq_length": 12}, "truncate_dim": 8, **PROMPTS},
    ),
}
ROBERTA = "FacebookAI/roberta-base"


@pytest.fixture
def transformers(monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    return pytest.importorskip("transformers")


@pytest.fixture
def library(transformers):
    return pytest.importorskip("sentence_transformers")


@pytest.fixture
def saved(transformers, tmp_path):
    """Saves a tiny model with a real tokenizer, since llama.cpp's converter knows only those."""

    def save(class_name, donor=SMOL, **config):
        folder, kind = tmp_path / "model", getattr(transformers, class_name)
        sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 2}
        sizes |= {"num_attention_heads": 4, "initializer_range": 0.2}
        if donor == SMOL:
            sizes |= {"vocab_size": 49152, "num_key_value_heads": 2, "head_dim": 16}
            sizes |= {"max_position_embeddings": 512}
        transformers.set_seed(0)
        kind(kind.config_class(**sizes | config)).save_pretrained(folder)
        files = snapshot_download(donor, allow_patterns=["tokenizer.json"])
        shutil.copyfile(f"{files}/tokenizer.json", folder / "tokenizer.json")
        ends = {"eos_token": "<|im_end|>", "pad_token": "<|im_end|>"}
        if donor == SMOL:
            write_json(
                folder / "tokenizer_config.json", ends | {"tokenizer_class": "GPT2Tokenizer"}
            )
        else:
            transformers.AutoTokenizer.from_pretrained(donor).save_pretrained(folder)
        return folder

    return save


async def assert_same_embeddings(library, folder):
    model = library.SentenceTransformer(str(folder), device="cpu")
    async with load(f"{folder}:F32", EXACT) as runner:
        for name in {None, *(name for name, text in model.prompts.items() if text)}:
            expected = [model.encode(text, prompt_name=name) for text in TEXTS]
            options = {"inputs": TEXTS, "promptName": name, "truncate": True, "normalize": False}
            np.testing.assert_allclose(await runner.embed(options), expected, atol=0.01, rtol=0.01)


@pytest.mark.parametrize("name", PIPELINES)
@pytest.mark.parametrize("write", [write_bert, write_checkpoint])
async def test_our_converter_embeds_as_sentence_transformers(library, tmp_path, write, name):
    folder = write(tmp_path / "model")
    if write is write_checkpoint:
        tokenizer = {"pad_token": "<|stop|>", "tokenizer_class": "PreTrainedTokenizerFast"}
        edit_json(folder / "tokenizer_config.json", **tokenizer)
    modules, settings = PIPELINES[name]
    await assert_same_embeddings(library, add_modules(folder, *modules, **settings))


@pytest.mark.parametrize(
    ("tokenizer", "transformer"),
    [
        ({"do_lower_case": False}, {}),
        ({"do_lower_case": False}, {"do_lower_case": True}),
        ({"strip_accents": False}, {}),
        ({"model_max_length": 8, "truncation_side": "left"}, {}),
    ],
)
async def test_a_berts_tokenizer_config_counts(library, tmp_path, tokenizer, transformer):
    folder = write_bert(tmp_path / "model")
    edit_json(folder / "tokenizer_config.json", **tokenizer)
    await assert_same_embeddings(library, add_modules(folder, pooling(), transformer=transformer))


@pytest.mark.parametrize(
    ("kind", "name"),
    [("LlamaModel", "lasttoken"), ("LlamaModel", "everything"), ("Qwen3Model", "flags")],
)
async def test_the_engines_converter_embeds_as_sentence_transformers(library, saved, kind, name):
    modules, settings = PIPELINES[name]
    await assert_same_embeddings(library, add_modules(saved(kind), *modules, **settings))


@pytest.mark.parametrize(
    ("activation", "both_ways"), [("Identity", True), ("Tanh", True), ("Identity", False)]
)
async def test_a_gemma_embeds_as_sentence_transformers(library, saved, activation, both_ways):
    config = {"use_bidirectional_attention": both_ways, "query_pre_attn_scalar": 16}
    config |= {"num_hidden_layers": 6}  # The sixth is the first without a window.
    layers = [dense(*sizes, activation, bias=False) for sizes in ((WIDTH, 96), (96, WIDTH))]
    folder = add_modules(saved("Gemma3TextModel", **config), pooling(), *layers)
    await assert_same_embeddings(library, folder)


async def test_a_model_as_sentence_transformers_saves_it_today(library, tmp_path):
    modules, settings = PIPELINES["everything"]
    old = add_modules(write_bert(tmp_path / "old"), *modules, **settings)
    library.SentenceTransformer(str(old), device="cpu").save(str(tmp_path / "new"))
    await assert_same_embeddings(library, tmp_path / "new")


@pytest.mark.parametrize("kind", ["Bert", "Roberta", "ModernBert"])
async def test_a_reranker_scores_as_a_cross_encoder(library, saved, tmp_path, kind):
    if kind == "Bert":
        source = write_bert(tmp_path / "model", ranks=True)
    else:
        config = {"num_labels": 1, "type_vocab_size": 1, "vocab_size": 50265, "pad_token_id": 1}
        config |= {"bos_token_id": 0, "cls_token_id": 0, "eos_token_id": 2, "sep_token_id": 2}
        source = saved(f"{kind}ForSequenceClassification", ROBERTA, **config)
    model = library.CrossEncoder(str(source), device="cpu", **PROMPTS)
    model.save(str(folder := tmp_path / "saved"))
    async with load(f"{folder}:F32", EXACT) as runner:
        rankings = sorted(
            await runner.rerank({"query": "cat", "documents": TEXTS}), key=lambda each: each.index
        )
    expected = model.predict([("cat", text) for text in TEXTS])
    np.testing.assert_allclose([each.score for each in rankings], expected, atol=2e-3)


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "intfloat/e5-small-v2",
    ],
)
async def test_real_models_cut_a_long_text_as_sentence_transformers(library, name):
    text = "The cat sleeps on the warm mat. " * 32 + "Interest rates rose again this year. " * 33
    model = library.SentenceTransformer(name, device="cpu")
    async with load(name) as runner:
        if name.endswith("L6-v2"):
            assert len(await runner.tokenize(text)) == 489
        [ours] = await runner.embed({"inputs": [text], "truncate": True})
    assert ours @ model.encode(text, normalize_embeddings=True) > 0.9999


async def assert_same_logits(transformers, folder):
    torch = pytest.importorskip("torch")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    async with load(f"{folder}:F32", EXACT) as runner:
        tokens = list(range(50, 50 + min(60, (await runner.info()).nCtxTrain)))
        ours = await runner.evaluate({"prompt": tokens})
    with torch.no_grad():
        np.testing.assert_allclose(ours, model(torch.tensor([tokens])).logits[0, -1], atol=0.02)


@pytest.mark.parametrize(
    "changes", [{"tie_word_embeddings": True}, {"rope_scaling": {"type": "dynamic", "factor": 4.0}}]
)
async def test_our_converter_reads_config_json_as_transformers(transformers, tmp_path, changes):
    folder = write_checkpoint(tmp_path / "model")
    edit_json(folder / "config.json", **changes)
    await assert_same_logits(transformers, folder)


YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
YARN |= {"rope_theta": 10000.0}


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("Qwen3", {"tie_word_embeddings": True}),
        ("Mistral", {"sliding_window": 16}),
        ("Llama", {"rope_parameters": YARN | {"attention_factor": 1.5}}),
        ("Qwen3", {"rope_parameters": YARN | {"mscale": 2.0, "mscale_all_dim": 0.5}}),
        ("Olmo2", {"rope_parameters": YARN | {"attention_factor": 1.5}}),
    ],
)
async def test_the_engines_converter_reads_config_json_as_transformers(
    transformers, saved, kind, changes
):
    folder = saved(f"{kind}ForCausalLM")
    edit_json(folder / "config.json", **changes)
    await assert_same_logits(transformers, folder)


def test_each_familys_usual_settings_are_accepted_and_no_other_activation(transformers):
    """The engine was written for the published models, which transformers' defaults describe."""
    auto = transformers.models.auto.modeling_auto
    classes = auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES | auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    classes |= auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    known = {kind: name for kind, name in classes.items() if name in known_architectures()}
    activation = re.compile(r'": "(silu|relu2|gelu\w*)"')
    refused, unchecked = set(), set()
    for kind, name in known.items():
        if kind.endswith("_assistant"):  # A draft head has no config of its own to default to.
            continue
        usual = transformers.AutoConfig.for_model(kind, architectures=[name])
        config = usual.to_json_string(use_diff=False)
        try:
            _families.describe(Metadata(), json.loads(config))
        except UnsupportedError:
            refused.add(kind)
        if activation.search(usual.get_text_config().to_json_string(use_diff=False)):
            with suppress(UnsupportedError):
                _families.describe(Metadata(), json.loads(activation.sub('": "tanh"', config)))
                unchecked.add(kind)
    assert len(known) > 100
    assert refused <= {"bitnet"}  # The engine computes SiLU where this has a squared ReLU.
    assert not unchecked


async def test_the_engines_converter_keeps_ends_and_suppressed_tokens(transformers, saved):
    torch = pytest.importorskip("torch")
    folder, prompt = saved("Qwen3ForCausalLM"), [50, 60, 70]

    def generate(**settings):
        write_json(folder / "generation_config.json", settings)
        model = transformers.AutoModelForCausalLM.from_pretrained(folder)
        return model.generate(torch.tensor([prompt]), max_new_tokens=8)[0, len(prompt) :].tolist()

    banned = generate()[:1]
    end = generate(suppress_tokens=banned)[4]
    expected = generate(suppress_tokens=banned, eos_token_id=[2, end])
    assert len(expected) == 5
    async with load(f"{folder}:F32", EXACT) as runner:
        stream = runner.createGenerationStream({"prompt": prompt, "maxGeneratedTokens": 8})
        assert await stream.text() == await runner.detokenize(expected[:-1])
