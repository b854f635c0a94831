"""transformers' settings, on tiny models. test_peers.py compares with that library."""

import json
import re

import numpy as np
import pytest

from llamarunner import ModelError, load
from llamarunner._models import resolve_model
from llamarunner._models._sources import Folder
from llamarunner._models.conversion._reading import UnsupportedError
from llamarunner._models.conversion._settings import Settings
from tests.models.checkpoints import (
    SPECIAL,
    edit_json,
    random_weights,
    write_checkpoint,
    write_json,
    write_safetensors,
)
from tests.models.helpers import metadata, tensor_types

pytestmark = pytest.mark.usefixtures("cache")


@pytest.fixture
def folder(tmp_path):
    return write_checkpoint(tmp_path / "model")


async def logits(folder):
    async with load(folder) as runner:
        return await runner.evaluate({"prompt": "the thing"})


async def reply(folder, count=8):
    async with load(folder) as runner:
        options = {"prompt": "the thing", "maxGeneratedTokens": count}
        async with runner.createGenerationStream(options) as stream:
            chunks = [chunk async for chunk in stream if chunk.phase == "generation"]
    return [token for chunk in chunks for token in chunk.tokens]


async def test_a_stored_head_that_differs_is_used_though_the_config_ties_it(folder):
    untied = await logits(folder)
    edit_json(folder / "config.json", tie_word_embeddings=True)
    np.testing.assert_array_equal(await logits(folder), untied)


@pytest.mark.parametrize("keeps_embeddings", [True, False])
def test_a_stored_head_that_is_the_embeddings_is_written_once(tmp_path, keeps_embeddings):
    folder = write_checkpoint(tmp_path / "model", tie_word_embeddings=True)
    expected = resolve_model(folder)
    assert "output.weight" not in tensor_types(expected)
    weights = random_weights(json.loads((folder / "config.json").read_text()))
    take = weights.get if keeps_embeddings else weights.pop
    weights["lm_head.weight"] = take("model.embed_tokens.weight")
    write_safetensors(folder / "model.safetensors", weights)
    assert resolve_model(folder) != expected
    assert resolve_model(folder).read_bytes() == expected.read_bytes()


@pytest.mark.usefixtures("with_extra")
def test_a_head_that_the_engine_has_no_place_for_is_refused(folder):
    edit_json(folder / "config.json", model_type="gemma2")
    with pytest.raises(ModelError, match=r"gemma2 whose lm_head\.weight differs"):
        resolve_model(folder)


async def test_every_end_token_ends_generation(folder):
    tokens = await reply(folder)
    end = next(token for token in tokens if token != tokens[0])
    write_json(folder / "generation_config.json", {"eos_token_id": [0, 1, 2, 3, end]})
    assert [token for token in await reply(folder) if token != end] == tokens[: tokens.index(end)]


@pytest.mark.parametrize("key", ["suppress_tokens", "bad_words_ids"])
async def test_suppressed_tokens_are_never_generated(folder, key):
    [first] = await reply(folder, 1)
    banned = [first] if key == "suppress_tokens" else [[first]]
    write_json(folder / "generation_config.json", {key: banned})
    assert await reply(folder, 1) == [np.argsort(await logits(folder))[-2]]


def test_the_recommended_sampling_is_kept(folder):
    given = {"do_sample": False, "temperature": 0.5, "typical_p": 0.75, "num_beams": 1}
    write_json(folder / "generation_config.json", given)
    fields = metadata(resolve_model(folder))
    assert (fields["general.sampling.temp"], fields["general.sampling.typical_p"]) == (0, 0.75)


async def test_max_new_tokens_is_the_default_length_of_a_reply(folder):
    write_json(folder / "generation_config.json", {"max_new_tokens": 3})
    async with load(folder) as runner:
        for given, length in (
            ({}, 3),
            ({"max_tokens": 5}, 5),
            ({"samplers": [{"type": "dist"}]}, 3),
        ):
            answer = await runner.ask("Hi", ignore_eos=True, **given)
            assert (answer.usage.generatedTokens, answer.finish_reason) == (length, "length")


async def test_the_files_beside_tokenizer_json_are_applied_over_it(folder):
    write_json(folder / "special_tokens_map.json", {"eos_token": SPECIAL[3]})
    write_json(folder / "chat_template.json", {"chat_template": "A"})
    fields = metadata(resolve_model(folder))
    assert (fields["tokenizer.ggml.eos_token_id"], fields["tokenizer.chat_template"]) == (3, "A")

    (folder / "chat_template.jinja").write_text("B")
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates/tool_use.jinja").write_text("C")
    edit_json(folder / "tokenizer_config.json", added_tokens_decoder={"300": {"content": "<new>"}})
    fields = metadata(resolve_model(folder))
    assert [fields[f"tokenizer.chat_template{name}"] for name in ("", ".tool_use")] == ["B", "C"]
    assert fields["tokenizer.ggml.eos_token_id"] == 2  # The map is for configs without that list.
    async with load(folder) as runner:
        assert await runner.tokenize("<new>") == [300]


async def test_a_model_that_is_not_causal_reads_both_ways(folder):
    edit_json(folder / "config.json", is_causal=False)
    async with load(folder) as runner:
        first, second = await runner.embed({"inputs": [[50, 60], [50, 70]], "pooling": "cls"})
    assert first @ second < 0.999


@pytest.mark.parametrize(
    ("config", "length"),
    [
        ({"model_type": "mistral"}, 16),
        ({"model_type": "mistral", "sliding_window": 512}, None),
        ({"model_type": "qwen2", "use_sliding_window": False}, None),
        ({"model_type": "qwen2", "use_sliding_window": True, "max_window_layers": 2}, None),
        ({"model_type": "qwen2", "use_sliding_window": True, "max_window_layers": 1}, 16),
        ({"model_type": "gemma3_text"}, None),
    ],
)
def test_a_window_that_the_engine_lacks_limits_the_context(folder, config, length):
    edit_json(folder / "config.json", **{"sliding_window": 16} | config)
    assert Settings(Folder(folder)).metadata.get("{arch}.context_length") == length


async def test_dynamic_rope_scaling_changes_nothing_within_the_trained_length(folder):
    plain = await logits(folder)
    edit_json(folder / "config.json", rope_scaling={"type": "dynamic", "factor": 2})
    np.testing.assert_array_equal(await logits(folder), plain)


@pytest.mark.parametrize("model_type", ["llama", "mistral", "qwen2", "xlm-roberta"])
def test_settings_that_change_no_answer_are_not_refused(folder, model_type):
    unused = {"id2label": None, "max_window_layers": None, "sliding_window": None}
    edit_json(folder / "config.json", model_type=model_type, pretraining_tp=2, **unused)
    unused = {"do_lower_case": None, "padding_side": "left", "model_max_length": int(1e30)}
    edit_json(folder / "tokenizer_config.json", **unused)
    unused = {"num_beams": 1, "min_length": 0, "guidance_scale": 1.0, "suppress_tokens": None}
    write_json(folder / "generation_config.json", unused | {"max_length": 20, "use_cache": False})
    assert Settings(Folder(folder)).metadata == {}


YARN = {"rope_type": "yarn", "factor": 2}


@pytest.mark.parametrize("model_type", ["llama", "qwen2", "olmo2"])
@pytest.mark.parametrize(
    ("file", "changes", "key"),
    [
        ("config", {"hidden_act": "relu"}, "hidden_act"),
        ("config", {"rope_scaling": {"rope_type": "longrope"}}, "rope_type"),
        ("config", {"rope_scaling": YARN | {"beta_fast": 8}}, "beta_fast"),
        ("config", {"rope_parameters": YARN | {"truncate": False}}, "truncate"),
        ("generation_config", {"num_beams": 4}, "num_beams"),
        ("generation_config", {"no_repeat_ngram_size": 3}, "no_repeat_ngram_size"),
        ("generation_config", {"stop_strings": ["a"]}, "stop_strings"),
        ("generation_config", {"min_length": 30}, "min_length"),
        ("generation_config", {"bad_words_ids": [[5, 6]]}, "bad_words_ids"),
        ("tokenizer_config", {"split_special_tokens": True}, "split_special_tokens"),
        (
            "tokenizer_config",
            {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True},
            "add_prefix_space",
        ),
    ],
)
@pytest.mark.usefixtures("with_extra")
def test_both_converters_refuse_the_rest_before_the_weights(
    hub, folder, model_type, file, changes, key
):
    edit_json(folder / "config.json", model_type=model_type)
    write_json(folder / "generation_config.json", {})
    edit_json(folder / f"{file}.json", **changes)
    hub.publish("acme/tiny", folder)
    with pytest.raises(ModelError, match=rf"{key}.* {re.escape(file)}\.json.* is not supported"):
        resolve_model("acme/tiny")
    assert "model.safetensors" not in hub.downloads


@pytest.mark.parametrize(
    "changes",
    [{"position_embedding_type": "relative_key"}, {"is_decoder": True}, {"hidden_act": "relu"}],
)
@pytest.mark.usefixtures("with_extra")
def test_an_encoder_that_the_engine_would_get_wrong_is_refused(folder, changes):
    edit_json(
        folder / "config.json", model_type="roberta", architectures=["RobertaModel"], **changes
    )
    with pytest.raises(ModelError, match=rf"{next(iter(changes))}: .* in config\.json"):
        resolve_model(folder)


def described(folder, config):
    write_json(folder / "config.json", config)
    return Settings(Folder(folder)).metadata


@pytest.mark.parametrize(
    ("config", "right", "wrong"),
    [
        ({"model_type": "new"}, {"hidden_act": "silu"}, {"hidden_act": "gelu"}),
        ({"model_type": "bitnet"}, {}, {"hidden_act": "relu2"}),
        ({"model_type": "gpt2"}, {"activation_function": "gelu"}, {"activation_function": "silu"}),
        ({"architectures": ["PLMForCausalLM"]}, {"hidden_act": "relu2"}, {"hidden_act": "silu"}),
        ({"model_type": "olmo"}, {"rope_scaling": YARN}, {"rope_scaling": {"type": "llama3"}}),
        (
            {"model_type": "deepseek_v3", "kv_lora_rank": 8},
            {"rope_scaling": YARN | {"mscale": 1, "mscale_all_dim": 1}},
            {"rope_scaling": YARN | {"beta_fast": 1}},
        ),
    ],
)
@pytest.mark.parametrize(
    "within",
    [
        lambda text: text,
        lambda text: {"model_type": "llava", "hidden_act": "tanh", "text_config": text},
        lambda text: {"thinker_config": {"text_config": text}},
    ],
)
def test_every_family_is_checked_wherever_its_config_lies(folder, within, config, right, wrong):
    assert described(folder, within(config | right)) == {}
    with pytest.raises(UnsupportedError, match=next(iter(wrong))):
        described(folder, within(config | wrong))
