"""Conversions through llama.cpp's converter. The heavy tests need the `convert` extra, and peft."""

import json
import shutil
import subprocess
from importlib import import_module

import numpy as np
import pytest
from huggingface_hub import snapshot_download

from llamarunner import InvalidStateError, LlamaRunner, ModelError, load
from llamarunner._models import resolve_adapter, resolve_model
from tests.models.checkpoints import edit_json, write_checkpoint, write_json
from tests.models.test_transformers_parity import assert_same_tokens
from tests.support.running import SMOL

GRANITE = "ibm-granite/granite-3.1-1b-a400m-instruct"
PROMPTS = ["The capital of France is", "def fibonacci(n):", "Übersetze 'good morning': 1234"]
EXACT = {"context": {"nCtx": 512, "kCacheDtype": "f32", "vCacheDtype": "f32", "flashAttn": False}}


def heavy(test):
    marks = pytest.mark.heavy, pytest.mark.timeout(1800), pytest.mark.filterwarnings("ignore")
    for mark in (*marks, pytest.mark.usefixtures("transformers")):
        test = mark(test)
    return test


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers")


def write_adapter(folder, **config):
    folder.mkdir()
    write_json(folder / "adapter_config.json", {"r": 4, "lora_alpha": 8} | config)
    (folder / "adapter_model.safetensors").touch()
    return folder


@pytest.mark.usefixtures("without_extra")
async def test_without_the_extra_the_error_says_how_to_get_it(hub, tmp_path, start):
    advice = r"needs the convert extra; run `pip install 'llamarunner\[convert\]'`"
    config = {"model_type": "qwen2", "architectures": ["Qwen2ForCausalLM"]}
    hub.publish("acme/tuned", write_checkpoint(tmp_path / "tuned", **config))
    with pytest.raises(ModelError, match=f"'qwen2' {advice}"):
        await load("acme/tuned")
    assert hub.downloads == ["config.json"]
    adapter = write_adapter(tmp_path / "adapter")
    for path in (adapter, adapter / "adapter_model.safetensors"):
        with pytest.raises(ModelError, match=f"a PEFT adapter {advice}"):
            await (await start()).loadAdapter(path)
    with pytest.raises(ModelError, match="give it to adapters= or --lora"):
        await load(adapter)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"use_dora": True}, "use_dora"),
        ({"modules_to_save": ["lm_head"]}, "modules_to_save"),
        ({"alpha_pattern": {"q_proj": 1}}, "alpha_pattern"),
        ({"init_lora_weights": "pissa_niter_4"}, "pissa"),
        ({"init_lora_weights": "astra"}, "astra"),
        ({"kasa_config": {"beta": 1}}, "kasa_config"),
        ({"invocation_string": "<a>"}, "invocation_string"),
        ({"peft_type": "IA3"}, "IA3"),
    ],
)
def test_an_adapter_that_would_run_wrongly_is_refused(cache, tmp_path, config, cause):
    with pytest.raises(
        ModelError, match=rf"{cause}.* in adapter_config\.json is not supported; merge it"
    ):
        resolve_adapter(write_adapter(tmp_path / "adapter", **config))


def greedy_case(model, tokenizer, prompt, count=24):
    """In the form of the recordings in tests/reference."""
    torch = import_module("torch")
    case = {"prompt": prompt, "promptTokens": tokenizer.encode(prompt), "tokens": [], "margins": []}
    for _ in range(count):
        with torch.no_grad():
            best = (
                model(torch.tensor([case["promptTokens"] + case["tokens"]])).logits[0, -1].topk(2)
            )
        case["tokens"].append(int(best.indices[0]))
        case["margins"].append(float(best.values[0] - best.values[1]))
    return case


@heavy
async def test_a_real_mixture_of_experts_matches_transformers(transformers):
    model = transformers.AutoModelForCausalLM.from_pretrained(GRANITE, dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(GRANITE)
    cases = [greedy_case(model, tokenizer, prompt) for prompt in PROMPTS]
    del model
    async with load(f"{GRANITE}:F16") as runner:
        for case in cases:
            await assert_same_tokens(runner, case)
    async with load(GRANITE) as runner:
        messages = [{"role": "user", "content": "What is the capital of France?"}]
        assert "Paris" in await runner.createChatStream({"messages": messages}).text()


@heavy
@pytest.mark.parametrize("settings", [{}, {"use_rslora": True}, {"rank_pattern": {"v_proj": 2}}])
async def test_a_peft_adapter_matches_peft(transformers, cli, tmp_path, settings):
    peft, torch = pytest.importorskip("peft"), import_module("torch")
    torch.manual_seed(0)
    base = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    plain = greedy_case(base, tokenizer, PROMPTS[0])
    config = {"r": 4, "lora_alpha": 1, "target_modules": "all-linear", "init_lora_weights": False}
    model = peft.get_peft_model(base, peft.LoraConfig(**config | settings)).eval()
    model.save_pretrained(folder := tmp_path / "adapter")
    case = greedy_case(model, tokenizer, PROMPTS[0])
    assert case["tokens"] != plain["tokens"]
    with torch.no_grad():
        logits = model(torch.tensor([case["promptTokens"]])).logits[0, -1].numpy()

    cli("convert", folder, "-o", tmp_path / "adapter.gguf")
    async with LlamaRunner() as runner:
        await runner.initialize(EXACT, resolve_model(f"{SMOL}:F32"))
        for source in (folder, tmp_path / "adapter.gguf"):
            lora = [{"id": await runner.loadAdapter(source)}]
            await assert_same_tokens(runner, case, lora=lora)
            ours = await runner.evaluate({"prompt": PROMPTS[0], "lora": lora})
            assert np.allclose(ours, logits, atol=0.05)


@pytest.fixture
def qwen2(transformers, tmp_path, cache):
    """A tiny checkpoint of an architecture that our own converter lacks."""
    folder = tmp_path / "tuned"
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.3}
    config = transformers.Qwen2Config(vocab_size=49152, **sizes)
    transformers.set_seed(0)
    transformers.Qwen2ForCausalLM(config).save_pretrained(folder)
    donor = snapshot_download(SMOL, allow_patterns=["tokenizer*.json"])
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(f"{donor}/{name}", folder / name)
    return folder


@heavy
async def test_a_fine_tune_is_converted_once_and_its_code_is_never_run(
    transformers, qwen2, tmp_path
):
    model = transformers.AutoModelForCausalLM.from_pretrained(qwen2)
    case = greedy_case(model, transformers.AutoTokenizer.from_pretrained(SMOL), PROMPTS[0])
    (qwen2 / "custom.py").write_text(f"open({json.dumps(str(tmp_path / 'ran'))}, 'w')")
    edit_json(qwen2 / "config.json", auto_map={"AutoConfig": "custom.Config"})
    edit_json(qwen2 / "tokenizer_config.json", auto_map={"AutoTokenizer": [None, "custom.Words"]})
    path = resolve_model(f"{qwen2}:F32")
    assert not (tmp_path / "ran").exists()
    written = path.stat().st_mtime_ns
    async with load(f"{qwen2}:F32", EXACT) as runner:
        await assert_same_tokens(runner, case)
    assert path.stat().st_mtime_ns == written


@heavy
def test_cancelling_ends_the_converter_and_leaves_nothing(qwen2, cache, monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1]
    )
    with pytest.raises(InvalidStateError, match="cancelled"):
        resolve_model(qwen2, cancelled=lambda: bool(started))
    assert started[0].returncode < 0
    assert [path.suffix for path in cache.rglob("*") if path.is_file()] in ([], [".lock"])


@heavy
def test_the_converters_own_reason_is_reported(qwen2):
    (qwen2 / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ModelError, match=r"cannot convert .*llama\.cpp's converter failed: \w+"):
        resolve_model(qwen2)
