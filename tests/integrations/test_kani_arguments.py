"""Loading, and llama-cpp-python's names."""

import asyncio
import re
import threading

import pytest
from kani import Kani

from llamarunner import InvalidStateError, ModelError, OptionError
from llamarunner.integrations.kani import LlamaRunnerEngine
from tests.support import tiny_models
from tests.support.running import run_python

from .test_kani_chats import HI
from .test_kani_pipelines import CHATML

ONE_THREAD = {"n_threads": 1}


async def reply(engine, **hyperparams):
    return (await engine.predict(HI, **{"max_tokens": 16} | hyperparams)).message.text


def test_a_script_makes_its_engine_before_any_loop(hub, tiny, tmp_path, monkeypatch):
    hub.publish("owner/repo", {"m.Q4_K_M.gguf": tiny.read_bytes(), "m.Q8_0.gguf": b"other"})
    monkeypatch.chdir(tmp_path)
    (tmp_path / "owner").mkdir()
    engine = LlamaRunnerEngine("owner/repo", "*.Q4_K_M.gguf", model_load_kwargs=ONE_THREAD)
    assert hub.downloads == ["m.Q4_K_M.gguf"]
    assert engine.max_context_size == 512
    assert asyncio.run(reply(engine, seed=1)) == asyncio.run(reply(engine, seed=1))
    asyncio.run(engine.close())
    with pytest.raises(InvalidStateError, match="closed"):
        asyncio.run(reply(engine))
    with pytest.raises(ModelError, match="has 2 models"):
        LlamaRunnerEngine("owner/repo", "*.gguf")


@pytest.mark.parametrize("rest", [(128, CHATML), (None, 128, CHATML)])
def test_both_of_kanis_argument_orders(hub, tiny, rest):
    hub.publish("owner/repo", {"m.gguf": tiny.read_bytes()})
    engine = LlamaRunnerEngine("owner/repo", "m.gguf", *rest, model_load_kwargs=ONE_THREAD)
    assert (engine.model.n_ctx(), engine.max_context_size, engine.pipeline) == (128, 128, CHATML)
    asyncio.run(engine.close())


async def test_the_loop_runs_while_the_model_downloads(hub, tiny):
    hub.publish("owner/repo", {"m.gguf": tiny.read_bytes()})
    may_answer = threading.Event()
    hub.after_listing = lambda: may_answer.wait(5)
    engine = LlamaRunnerEngine(
        "owner/repo", "m.gguf", max_context_size=256, model_load_kwargs=ONE_THREAD, max_tokens=4
    )
    impatient, patient = (asyncio.create_task(Kani(engine).chat_round("Hi")) for _ in range(2))
    await asyncio.sleep(0.05)
    impatient.cancel()
    await asyncio.wait([impatient])
    assert not hub.downloads
    may_answer.set()
    assert (await patient).text
    await engine.close()


async def test_closing_stops_a_load(hub, tiny):
    hub.publish("owner/repo", {"m.gguf": tiny.read_bytes()})
    may_answer = threading.Event()
    hub.after_listing = lambda: may_answer.wait(5)
    engine = LlamaRunnerEngine("owner/repo", "m.gguf")
    waiting = asyncio.create_task(engine.ready())
    while not hub.requests:
        await asyncio.sleep(0.005)
    await engine.close()
    with pytest.raises(InvalidStateError, match="closed before it had loaded"):
        await waiting
    may_answer.set()


async def test_inside_a_loop_a_missing_model_fails_whatever_waits(make_engine):
    engine = make_engine("missing.gguf")
    with pytest.raises(ModelError, match=r"no such file or folder: missing\.gguf"):
        await engine.ready()
    with pytest.raises(ModelError, match=r"missing\.gguf"):
        Kani(engine)


async def test_load_arguments_take_effect(make_engine):
    load = {
        **{"n_ctx": 300, "n_batch": 64, "n_ubatch": 32, "n_threads_batch": 2, "n_seq_max": 3},
        **{"n_gpu_layers": 0, "use_mmap": False, "flash_attn": False, "verbose": False},
        **{"rope_freq_base": 0.0, "tensor_split": None, "numa": False, "type_k": 0, "type_v": 0},
    }
    engine = make_engine(load=load)
    context = (await (await engine.ready()).info()).context
    assert (engine.max_context_size, context.nBatch, context.nUbatch) == (300, 64, 32)
    assert (context.nThreadsBatch, context.nSeqMax, context.flashAttn) == (2, 3, False)
    halved = await make_engine(load=load | {"type_k": 1, "type_v": 1}).ready()
    assert (await halved.info()).context.kvCacheBytes * 2 == context.kvCacheBytes


async def test_the_default_context_is_the_whole_training_length(make_engine, tmp_path):
    model = tiny_models.write_llama(tmp_path / "long.gguf", n_ctx_train=16384)
    assert make_engine(model).max_context_size == 16384


async def test_a_load_seed_repeats_a_run_but_not_a_reply(make_engine):
    first, second = (make_engine(load={"seed": 5}, temperature=2) for _ in range(2))
    replies = [await reply(first), await reply(first)]
    assert replies[0] != replies[1]
    assert replies == [await reply(second), await reply(second)]
    assert len({await reply(make_engine(temperature=2)) for _ in range(3)}) > 1


async def test_an_adapter_and_a_sandbox(make_engine, tmp_path):
    lora = {"lora_path": str(tiny_models.write_lora(tmp_path / "lora.gguf", seed=1))}
    plain, adapted, unscaled, confined = [
        await reply(make_engine(load=load), temperature=0)
        for load in ({}, lora, lora | {"lora_scale": 0}, lora | {"sandbox": "process"})
    ]
    assert plain == unscaled != adapted == confined


@pytest.mark.parametrize(
    ("hyperparams", "types"),
    [
        ({}, "top-k top-p min-p temperature-ext dist"),
        ({"repeat_penalty": 1.2, "typical_p": 0.9}, "penalties top-k typical top-p min-p .* dist"),
        ({"temperature": -1, "presence_penalty": 1}, "penalties dist"),
        ({"mirostat_mode": 2, "repeat_penalty": 1.2}, "penalties mirostat"),
        ({"mirostat_mode": 2, "temperature": 0}, ".* temperature-ext dist"),
    ],
)
async def test_the_samplers_are_llama_cpp_pythons(make_engine, hyperparams, types):
    engine = make_engine(load={"last_n_tokens_size": 9})
    runner, stacks = await engine.ready(), []
    create = runner.createChatStream
    runner.createChatStream = lambda given: stacks.append(given["samplers"]) or create(given)
    await reply(engine, seed=3, **hyperparams)
    [stack] = stacks
    assert re.fullmatch(types, " ".join(stage["type"] for stage in stack))
    assert stack[-1]["seed"] == 3
    assert stack[0].get("penaltyLastN") == (9 if types.startswith("penalties") else None)


async def test_hyperparameters_take_effect(make_engine):
    class LlamaGrammar:
        _grammar = 'root ::= "one two three"'

    engine = make_engine(max_context_size=64, max_tokens=2, echo=False)
    assert await reply(engine, grammar=LlamaGrammar(), stop=["three"]) == "one two "
    letter = {tiny_models.FIRST_BYTE + ord("z"): 100.0}
    assert (await engine.predict(HI, logit_bias=letter)).message.text == "zz"
    for unlimited in (None, 0, -1):
        completion = await engine.predict(HI, logit_bias=letter, max_tokens=unlimited)
        assert completion.message.extra["finish_reason"] == "context"
    assert await reply(engine, json_schema={"const": [1]}, model="a label") == "[1]"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"repo_id": "a/b"}, "give either model_path, or repo_id"),
        ({"filename": "m.gguf"}, "give either model_path, or repo_id"),
        ({"max_context_size": -1}, "max_context_size: must be from 0"),
        ({"prompt_pipeline": "llama"}, "prompt_pipeline: expected a PromptPipeline"),
        ({"model_load_kwargs": {"n_gpu_layer": 1}}, r"kwargs\.n_gpu_layer: unknown key; did you"),
        ({"model_load_kwargs": {"n_ctx": "big"}}, r"kwargs\.n_ctx: expected an integer"),
        ({"model_load_kwargs": {"rope_freq_base": 1e6}}, "rope_freq_base: is not supported"),
        ({"model_load_kwargs": {"cache_dir": "x"}}, "cache_dir: is not supported; set HF_HUB"),
        ({"model_load_kwargs": {"chat_format": "chatml"}}, "chat_format: is not supported"),
        ({"model_load_kwargs": {"type_k": 20}}, r"type_k: must be one of 0 \(f32\)"),
        ({"model_load_kwargs": {"additional_files": ["a.txt"]}}, "additional_files: only"),
        ({"model_load_kwargs": {"sandbox": "yes"}}, "sandbox: expected"),
        ({"temprature": 1}, "temprature: unknown hyperparameter; did you mean temperature"),
        ({"logits_processor": [print]}, "logits_processor: is not supported"),
        ({"logprobs": 0}, "logprobs: is not supported"),
        ({"echo": True}, "echo: is not supported"),
        ({"n": 2}, "n: is not supported"),
        ({"tool_choice": "any"}, "tool_choice: expected"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_loading(arguments, message):
    with pytest.raises(OptionError, match=message):
        LlamaRunnerEngine(model_path="missing.gguf", **arguments)


def test_a_program_may_end_while_its_engine_loads_or_works(tiny):
    source = """
        import asyncio, sys, kani
        from llamarunner.integrations.kani import LlamaRunnerEngine

        async def main():
            working = LlamaRunnerEngine(model_path=sys.argv[1], ignore_eos=True)
            await anext(aiter(kani.Kani(working).chat_round_stream("Hi")))
            LlamaRunnerEngine(model_path=sys.argv[1])

        asyncio.run(main())
    """
    finished = run_python(source, tiny)
    assert (finished.returncode, finished.stderr) == (0, "")
