"""Guidance, context shifts and adapters, each against a computation of our own."""

import shutil

import gguf
import numpy as np
import pytest

from llamarunner import ContextOverflowError, ModelError, OptionError
from tests.support import tiny_models
from tests.support.running import generate, generate_together, read, until
from tests.support.scores import cold_logits, log_softmax, some_tokens

PROMPT, NEGATIVE = some_tokens(20, 1), some_tokens(70, 2)
SHIFT = {"contextOverflow": "shift"}


async def guided_tokens(runner, scale, count):
    tokens = []
    for _ in range(count):
        wanted = log_softmax(await cold_logits(runner, PROMPT + tokens))
        unwanted = log_softmax(await cold_logits(runner, NEGATIVE + tokens))
        tokens.append(int(np.argmax(unwanted + scale * (wanted - unwanted))))
    return tokens


async def test_guidance_follows_the_papers_formula(start_kind):
    runner = await start_kind(nSeqMax=5, nBatch=32)
    scales = (0, 1, 1.5, 3)
    expected = [await guided_tokens(runner, scale, 8) for scale in scales]
    assert expected[1] == (await generate(runner, PROMPT, 8)).tokens != expected[3]
    common = {"prompt": PROMPT, "maxGeneratedTokens": 8, "stopOnEndOfGenerationTokens": False}
    requests = [common | {"guidance": {"negativePrompt": NEGATIVE, "scale": s}} for s in scales]
    assert [result.tokens for result in await generate_together(runner, requests)] == expected


async def test_guidance_reports_the_models_own_logprobs(start):
    runner = await start(nSeqMax=2)
    guidance = {"negativePrompt": NEGATIVE, "scale": 3}
    (entry,) = (await generate(runner, PROMPT, 1, guidance=guidance, topLogprobs=0)).last.logprobs
    expected = log_softmax(await cold_logits(runner, PROMPT))[entry.token]
    assert entry.logprob == pytest.approx(expected, abs=1e-5)


async def test_guidance_at_the_edges(start):
    with pytest.raises(OptionError, match="nSeqMax"):
        await generate(await start(), guidance={"negativePrompt": "no"})
    runner = await start(nSeqMax=2, nCtx=75)
    with pytest.raises(ContextOverflowError, match=r"negativePrompt.*140.*75"):
        await generate(runner, guidance={"negativePrompt": NEGATIVE * 2})
    with pytest.raises(OptionError, match="negativePrompt"):
        await generate(runner, guidance={"negativePrompt": ""})
    options = {"guidance": {"negativePrompt": NEGATIVE}, "stopOnEndOfGenerationTokens": False}
    full = await generate(runner, PROMPT, 100, **options)
    assert (full.last.finishReason, len(full.tokens)) == ("context", 5)
    assert len((await generate(runner, PROMPT, 100, **options, **SHIFT)).tokens) == 100
    assert not any(slot.busy for slot in (await runner.metrics()).slots)


async def shifted_tokens(runner, prompt, keep, n_ctx, count):
    window, tokens = list(prompt), []
    for _ in range(count):
        tokens.append(int(np.argmax(await cold_logits(runner, window))))
        window.append(tokens[-1])
        if len(window) >= n_ctx:
            del window[keep : keep + (len(window) - keep + 1) // 2]
    return tokens


@pytest.mark.parametrize(("length", "n_keep"), [(20, 0), (20, -1), (32, 5), (32, 30)])
async def test_a_shift_goes_on_as_if_the_older_half_had_never_been(start_kind, length, n_keep):
    runner, prompt = await start_kind(nCtx=32), some_tokens(length)
    result = await generate(runner, prompt, 45, **SHIFT, nKeep=n_keep, speculation=True)
    assert result.last.finishReason == "length"
    keep = length if n_keep < 0 else n_keep
    assert result.tokens == await shifted_tokens(runner, prompt, keep, 32, 45)


async def test_a_shift_keeps_the_bos_token(start, tmp_path):
    model = tiny_models.write_llama(tmp_path / "m.gguf", add_bos=True)
    runner = await start(model, nCtx=16)
    result = await generate(runner, "hello", 40, **SHIFT)
    assert result.tokens == await shifted_tokens(runner, result.prompt_tokens, 1, 16, 40)


async def test_a_shift_leaves_a_stream_with_the_same_prefix_alone(start):
    runner = await start(nCtx=128, nSeqMax=2)
    plain = {"prompt": NEGATIVE, "maxGeneratedTokens": 50}
    shifting = {"prompt": NEGATIVE + some_tokens(55), "maxGeneratedTokens": 50} | SHIFT
    alone = [await generate(runner, **each, cachePrompt=False) for each in (plain, shifting)]
    together = await generate_together(runner, [plain, shifting])
    assert [each.tokens for each in together] == [each.tokens for each in alone]


async def test_a_shifting_stream_waits_for_a_slow_reader(start):
    runner = await start(nCtx=32)
    stream = runner.createGenerationStream({"prompt": PROMPT, "maxGeneratedTokens": 200} | SHIFT)
    await until(runner, lambda now: now.generatedTokens >= 30)
    assert max([(await runner.metrics()).generatedTokens for _ in range(200)]) < 40
    assert len((await read(stream)).tokens) == 200


async def test_a_shift_needs_something_to_drop(start):
    runner = await start(nCtx=32)
    with pytest.raises(OptionError, match="nKeep"):
        await generate(runner, PROMPT, **SHIFT, nKeep=31)
    with pytest.raises(ContextOverflowError):
        await generate(runner, NEGATIVE, **SHIFT)


@pytest.mark.parametrize("scales", [[1], [0.25], [-2], [0.5, 1.5], [0.05] * 64], ids=len)
async def test_adapters_equal_their_merged_weights(start, tiny, tmp_path, scales):
    runner = await start()
    merged = shutil.copy(tiny, tmp_path / "merged.gguf")
    weights = {tensor.name: tensor.data for tensor in gguf.GGUFReader(merged, "r+").tensors}
    lora = []
    for seed, scale in enumerate(scales):
        path = tiny_models.write_lora(tmp_path / f"{seed}.gguf", seed=seed)
        lora.append({"id": await runner.loadAdapter(path), "scale": scale})
        halves = {tensor.name: tensor.data for tensor in gguf.GGUFReader(path).tensors}
        for name in {name.rpartition(".")[0] for name in halves}:
            weights[name] += scale * halves[f"{name}.lora_b"] @ halves[f"{name}.lora_a"]
    expected = await cold_logits(await start(merged), PROMPT)
    np.testing.assert_allclose(await cold_logits(runner, PROMPT, lora=lora), expected, atol=5e-3)


async def test_another_models_adapter_is_refused(start, sliding, tmp_path):
    adapter = tiny_models.write_lora(tmp_path / "lora.gguf", seed=0)
    wider = tiny_models.write_llama(tmp_path / "wider.gguf", head_dim=64)
    for model, cause in ((sliding, "arch"), (wider, "shape")):
        runner = await start(model)
        with pytest.raises(ModelError, match=cause):
            await runner.loadAdapter(adapter)
        assert len((await generate(runner)).tokens) == 16
