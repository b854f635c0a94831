"""sentence-transformers' settings, on tiny models. test_peers.py compares with that library."""

import json
import re

import gguf
import numpy as np
import pytest

from llamarunner import ContextOverflowError, ModelError, OptionError, load, sync
from llamarunner._models import resolve_model
from tests.models.checkpoints import edit_json, write_checkpoint, write_json
from tests.models.sentence_checkpoints import (
    NORMALIZE,
    WIDTH,
    add_modules,
    dense,
    dense_weights,
    pooling,
    write_bert,
)
from tests.server.process import serving
from tests.server.recording import recording
from tests.support import tiny_models

pytestmark = pytest.mark.usefixtures("cache")

TEXT = "the cat sat"
PROMPTS = {"prompts": {"query": "query: ", "document": "doc: "}, "default_prompt_name": "query"}
POOLINGS = {
    "cls": lambda rows: rows[0],
    "max": lambda rows: rows.max(axis=0),
    "mean": lambda rows: rows.mean(axis=0),
    "mean_sqrt_len_tokens": lambda rows: rows.sum(axis=0) / len(rows) ** 0.5,
    "weightedmean": lambda rows: np.average(rows, axis=0, weights=range(1, len(rows) + 1)),
    "lasttoken": lambda rows: rows[-1],
}


@pytest.fixture
def bert(tmp_path):
    return write_bert(tmp_path / "bert")


@pytest.fixture(params=[write_bert, write_checkpoint])
def either(request, tmp_path):
    return request.param(tmp_path / "model")


async def vector(runner, text=TEXT, **options):
    return (await runner.embed({"inputs": [text], "normalize": False, **options}))[0]


async def token_rows(runner, text=TEXT, **options):
    return await runner.embed({"inputs": [text], "normalize": False, "pooling": "none", **options})


def assert_close(ours, expected):
    np.testing.assert_allclose(ours, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("module", "modes"),
    [
        *((pooling(mode), [mode]) for mode in POOLINGS),
        (pooling(["lasttoken", "max"]), ["lasttoken", "max"]),
        (pooling(None, pooling_mode_lasttoken=True), ["lasttoken"]),
        (
            pooling(None, pooling_mode_mean_tokens=True, pooling_mode_cls_token=True),
            ["cls", "mean"],
        ),
    ],
)
async def test_the_pooling_is_the_models_own(either, module, modes):
    async with load(add_modules(either, module)) as runner:
        rows = await token_rows(runner)
        expected = np.concatenate([POOLINGS[mode](rows) for mode in modes])
        assert_close(await vector(runner), expected)
        assert (await runner.info()).nEmbd == len(expected)
        assert_close(await vector(runner, pooling="mean"), rows.mean(axis=0))


@pytest.mark.parametrize("type_name", ["F16", "Q4_0"])
async def test_dense_layers_follow_the_pooling(either, type_name):
    first, second = dense(WIDTH, 24), dense(24, 16, "Identity", bias=False)
    add_modules(either, pooling(), first, NORMALIZE, second, NORMALIZE, truncate_dim=8)
    async with load(f"{either}:{type_name}") as runner:
        weight, bias = dense_weights(first[1]).values()
        hidden = np.tanh(weight @ (await token_rows(runner)).mean(axis=0) + bias)
        expected = (dense_weights(second[1])["linear.weight"] @ hidden)[:8] / np.linalg.norm(hidden)
        assert_close(await vector(runner), expected)
        assert_close(await vector(runner, normalize=True), expected / np.linalg.norm(expected))
        assert (await runner.info()).nEmbd == 8


@pytest.mark.parametrize(
    ("similarity", "last", "is_scaled"),
    [
        (None, [], True),
        ("cosine", [], True),
        ("dot", [], False),
        ("euclidean", [NORMALIZE, dense(WIDTH, 16)], False),
        ("dot", [NORMALIZE], True),
    ],
)
async def test_vectors_keep_their_lengths_if_those_matter(bert, similarity, last, is_scaled):
    async with load(add_modules(bert, pooling(), *last, similarity_fn_name=similarity)) as runner:
        plain, scaled = [await vector(runner, normalize=each) for each in (False, True)]
        assert_close(await vector(runner, normalize=None), scaled if is_scaled else plain)
        assert_close(scaled, plain / np.linalg.norm(plain))


async def test_the_server_leaves_those_lengths_too(bert):
    add_modules(bert, pooling(), similarity_fn_name="dot")
    async with load(bert) as runner, recording(runner) as server:
        plain = await vector(runner)
        for fields, expected in (
            ({}, plain),
            ({"dimensions": 8}, plain[:8]),
            ({"dimensions": 8, "embd_normalize": 2}, plain[:8] / np.linalg.norm(plain[:8])),
        ):
            reply = await server.send("/v1/embeddings", input=TEXT, **fields)
            assert_close(reply.json()["data"][0]["embedding"], expected)


async def test_a_layer_over_several_poolings_takes_no_other(bert):
    async with load(add_modules(bert, pooling(["cls", "max"]), dense(2 * WIDTH, 8))) as runner:
        assert len(await vector(runner)) == 8
        with pytest.raises(OptionError, match="pooling: this model's dense layer"):
            await vector(runner, pooling="cls")


@pytest.mark.parametrize(
    ("transformer", "tokenizer", "kept"),
    [
        ({"max_seq_length": 6}, {"model_max_length": 20}, "a b c d"),
        ({}, {"model_max_length": 6}, "a b c d"),
        ({"max_seq_length": 9, "tokenizer_args": {"model_max_length": 6}}, {}, "a b c d"),
        ({"max_seq_length": 6}, {"truncation_side": "left"}, "d e f g"),
    ],
)
async def test_an_input_is_cut_at_the_models_own_length(bert, transformer, tokenizer, kept):
    edit_json(bert / "tokenizer_config.json", **tokenizer)
    async with load(add_modules(bert, pooling(), transformer=transformer)) as runner:
        assert_close(
            await vector(runner, "a b c d e f g", truncate=True), await vector(runner, kept)
        )
        with pytest.raises(ContextOverflowError, match=r"9 tokens .* 6"):
            await vector(runner, "a b c d e f g")


async def test_the_default_prompt_is_applied_unless_another_is_named(either):
    async with load(add_modules(either, pooling(), **PROMPTS)) as runner:
        for name, prefix in ((None, "query: "), ("document", "doc: "), ("", "")):
            tokens = await runner.tokenize(prefix + TEXT)
            assert_close(await vector(runner, promptName=name), await vector(runner, tokens))
        with pytest.raises(OptionError, match=r"promptName: .* are document, query"):
            await vector(runner, promptName="passage")


def test_the_server_and_the_command_line_take_a_prompts_name(bert, cli):
    model = resolve_model(add_modules(bert, pooling(), dense(WIDTH, 96), **PROMPTS))
    with sync.load(model) as runner:
        [expected] = runner.embed({"inputs": [TEXT], "promptName": "document"})
    printed = cli("embed", "-m", model, "-p", TEXT, "--prompt-name", "document").ok()
    assert_close(json.loads(printed)["embedding"], expected)
    with serving(model) as server:
        reply = server.post("/v1/embeddings", input=TEXT, prompt_name="document", dimensions=96)
        assert_close(reply["data"][0]["embedding"], expected)
        assert "document, query" in server.refusal("/v1/embeddings", input=TEXT, prompt_name="x")


async def test_markers_count_in_a_prompt_and_not_in_the_text(bert):
    add_modules(bert, pooling(), prompts={"a": "q [SEP] "}, default_prompt_name="a")
    async with load(bert) as runner:
        plain = await runner.tokenize("[SEP]", {"parseSpecialControlTokens": False})
        tokens = await runner.tokenize("q") + plain[1:]
        assert_close(await vector(runner, "[SEP]"), await vector(runner, tokens))


async def test_the_prompt_can_be_left_out_of_the_pooling(bert):
    async with load(add_modules(bert, pooling(include_prompt=False), **PROMPTS)) as runner:
        for name, skipped in (("query", len(["[CLS]", *"query:"])), ("", 0)):
            rows = await token_rows(runner, promptName=name)
            assert_close(await vector(runner, promptName=name), rows[skipped:].mean(axis=0))


async def test_a_text_that_merges_into_its_prompt_is_still_pooled(tmp_path):
    folder = write_checkpoint(tmp_path / "model")
    async with load(add_modules(folder, pooling(include_prompt=False), **PROMPTS)) as runner:
        assert len(await runner.tokenize("query: the")) == len(await runner.tokenize("query: "))
        assert_close(await vector(runner, "the"), (await token_rows(runner, "the"))[-1])


@pytest.mark.parametrize(
    ("tokenizer", "lowers", "read_as"),
    [
        ({}, False, "ae"),
        ({"do_lower_case": False}, False, "Aé"),
        ({"do_lower_case": False}, True, "aé"),
        ({"strip_accents": False}, False, "aé"),
    ],
)
async def test_case_and_accents_follow_the_configs(bert, tokenizer, lowers, read_as):
    edit_json(bert / "tokenizer_config.json", **tokenizer)
    async with load(add_modules(bert, pooling(), transformer={"do_lower_case": lowers})) as runner:
        text = await runner.detokenize((await runner.tokenize("Aé"))[1:-1])
    assert text.strip() == read_as


@pytest.mark.parametrize("is_newer", [False, True])
async def test_a_cross_encoders_activation_and_prompt_are_applied(tmp_path, is_newer):
    async def score(folder, query):
        async with load(folder) as runner:
            return (await runner.rerank({"query": query, "documents": [TEXT]}))[0].score

    folder = write_bert(tmp_path / "ranker", ranks=True)
    raw = await score(folder, "query: cat")
    sigmoid = "torch.nn.modules.activation.Sigmoid"
    if is_newer:
        add_modules(folder, model_type="CrossEncoder", activation_fn=sigmoid, **PROMPTS)
    else:
        edit_json(folder / "config.json", sbert_ce_default_activation_function=sigmoid)
    assert_close(await score(folder, "cat" if is_newer else "query: cat"), 1 / (1 + np.exp(-raw)))


@pytest.mark.parametrize("model_type", ["llama", "qwen2"])
@pytest.mark.parametrize(
    ("modules", "settings", "cause"),
    [
        ([pooling("median")], {}, 'pooling_mode: "median" in 1_Pooling/config.json'),
        ([pooling(), ("LayerNorm", {})], {}, "LayerNorm in '2_LayerNorm', at that place in modul"),
        ([dense(WIDTH, 8)], {}, "Dense in '1_Dense', at that place in modules.json"),
        ([], {}, "modules.json without a Pooling"),
        ([pooling(), dense(WIDTH, 8, "ELU")], {}, '"torch.nn.ELU" in 2_Dense/config.json'),
        ([pooling(), dense(WIDTH, 8, use_residual=True)], {}, "use_residual: true in 2_Dense/"),
        ([pooling(), dense(7, 8)], {}, "in_features: 7 in 2_Dense/config.json should be 64"),
        ([pooling(), dense(WIDTH, 8, module_input_name="x")], {}, 'module_input_name: "x" in 2_'),
        ([pooling()], {"model_type": "SparseEncoder"}, '"SparseEncoder" in config_sentence_tr'),
        ([pooling()], {"similarity_fn_name": "maxsim"}, 'similarity_fn_name: "maxsim" in config_'),
        ([pooling()], {"default_prompt_name": "q"}, "transformers.json names no prompt"),
        ([pooling()], {"transformer": {"do_lower_case": True}}, "do_lower_case in sentence_bert"),
        ([pooling()], {"transformer": {"config_args": {"a": 1}}}, "a in config_args of sentence_"),
        ([pooling()], {"transformer": {"modality_config": {"message": {}}}}, "modality_config in"),
    ],
)
@pytest.mark.usefixtures("with_extra")
def test_both_converters_refuse_the_rest(tmp_path, model_type, modules, settings, cause):
    folder = write_checkpoint(tmp_path / "model", model_type=model_type)
    with pytest.raises(ModelError, match=re.escape(cause)):
        resolve_model(add_modules(folder, *modules, **settings))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"type": "own.Pooling"}, "the module own.Pooling"),
        ({"path": "../outside"}, "it lacks ../outside/config.json"),
    ],
)
def test_a_module_is_the_librarys_own_and_inside_the_repository(bert, changes, cause):
    (bert.parent / "outside").mkdir()
    write_json(bert.parent / "outside/config.json", {"pooling_mode": "cls"})
    kinds = [f"sentence_transformers.models.{kind}" for kind in ("Transformer", "Pooling")]
    write_json(bert / "modules.json", [{"type": kinds[0]}, {"type": kinds[1]} | changes])
    with pytest.raises(ModelError, match=re.escape(cause)):
        resolve_model(bert)


def test_a_pickled_dense_layer_is_refused(bert):
    add_modules(bert, pooling(), dense(WIDTH, 8))
    (bert / "2_Dense/model.safetensors").rename(bert / "2_Dense/pytorch_model.bin")
    with pytest.raises(ModelError, match=r"without 2_Dense/model\.safetensors"):
        resolve_model(bert)


@pytest.mark.parametrize(
    "settings",
    [
        "[",
        "[]",
        '{"pooling": ["median"]}',
        '{"maxWidth": 0}',
        '{"defaultPromptName": "a"}',
        '{"layers": [{"activation": "Tanh"}]}',
        '{"layers": [{"activation": "Tanh"}, {"activation": "Tanh"}]}',
    ],
)
async def test_damaged_settings_in_a_gguf_are_an_error(tmp_path, monkeypatch, settings):
    write_header = gguf.GGUFWriter.write_header_to_file

    def with_settings(writer, path):
        writer.add_string("llamarunner.settings", settings)
        writer.add_array("llamarunner.dense.0", [0.5] * (129 if "}, {" in settings else 128))
        write_header(writer, path)

    monkeypatch.setattr(gguf.GGUFWriter, "write_header_to_file", with_settings)
    with pytest.raises(ModelError, match=r"llamarunner\.settings are damaged"):
        await load(tiny_models.write_llama(tmp_path / "tiny.gguf"))
