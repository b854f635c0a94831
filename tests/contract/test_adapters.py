import numpy as np
import pytest

from llamarunner import ModelError, OptionError
from tests.support.running import generate, generate_together
from tests.support.scores import cold_logits, some_tokens
from tests.support.tiny_models import write_lora


@pytest.fixture(scope="module")
def adapters(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapters")
    return [write_lora(folder / f"{seed}.gguf", seed=seed) for seed in (1, 2)]


async def test_an_adapter_loads_from_a_path_or_bytes_and_acts_only_when_named(runner, adapters):
    base = await cold_logits(runner, "hello there")
    ids = [await runner.loadAdapter(form) for form in (adapters[0], adapters[0].read_bytes())]
    assert ids == [0, 1]
    first, second = [await cold_logits(runner, "hello there", lora=[{"id": id}]) for id in ids]
    np.testing.assert_array_equal(first, second)
    assert np.abs(first - base).max() > 1
    for lora in ([], [{"id": 0, "scale": 0}]):
        np.testing.assert_array_equal(await cold_logits(runner, "hello there", lora=lora), base)


@pytest.mark.parametrize("slots", [1, 4])
async def test_adapters_share_neither_their_effects_nor_a_cache_entry(start, adapters, slots):
    runner = await start(nSeqMax=slots, ramCacheMiB=8)
    a, b = [await runner.loadAdapter(path) for path in adapters]
    prompt = some_tokens(80)
    uses = [[{"id": a}], [{"id": b}], [], [{"id": a, "scale": 0.5}]]
    requests = [{"prompt": prompt, "maxGeneratedTokens": 24, "lora": lora} for lora in uses]
    cold = [(await generate(runner, **each, cachePrompt=False)).tokens for each in requests]
    assert len({tuple(tokens) for tokens in cold}) == 4

    first = await generate_together(runner, requests)
    assert [result.tokens for result in first] == cold
    assert [result.last.usage.cachedTokens for result in first] == [0] * 4
    again = await generate_together(runner, requests)
    assert [result.tokens for result in again] == cold
    assert all(result.last.usage.cachedTokens >= 79 for result in again)


async def test_a_saved_state_is_the_base_models(start, adapters):
    runner, fresh, prompt = await start(), await start(), some_tokens(60)
    lora = [{"id": await runner.loadAdapter(adapters[0])}]
    adapted = await generate(runner, prompt, lora=lora)
    state = await runner.saveState({"prompt": prompt})
    assert state == await fresh.saveState({"prompt": prompt})
    await runner.loadState(state)
    after = await generate(runner, prompt, lora=lora)
    assert (after.tokens, after.last.usage.cachedTokens) == (adapted.tokens, 0)


async def test_bad_adapters_and_ids_are_refused(runner, tiny, adapters):
    whole = adapters[0].read_bytes()
    for data in (b"", b"<html>", whole[:100], whole[: len(whole) // 2], whole[:-64], tiny):
        with pytest.raises(ModelError):
            await runner.loadAdapter(data)
    assert await runner.loadAdapter(whole) == 0
    with pytest.raises(OptionError, match=r"lora\[1\].id.*no adapter 1"):
        await generate(runner, lora=[{"id": 0}, {"id": 1}])
    await runner.initialize({"context": {"nThreads": 1}}, tiny)
    with pytest.raises(OptionError, match="no adapter 0"):
        await generate(runner, lora=[{"id": 0}])
