import io

import pytest

from llamarunner import ContextOverflowError, ModelError
from tests.support import tiny_models
from tests.support.running import generate
from tests.support.scores import assert_greedy, some_tokens


async def test_states_restore_in_any_order_and_in_a_new_runner(start):
    saver = await start()
    prompts = [some_tokens(10, 1), some_tokens(200, 2)]
    cold = [(await generate(saver, prompt, cachePrompt=False)).tokens for prompt in prompts]
    states = [await saver.saveState({"prompt": prompt}) for prompt in prompts]
    assert all(type(state) is bytes for state in states)
    for runner, order in ((saver, (0, 1, 0)), (await start(nSeqMax=3, nCtx=300), (1, 0, 1))):
        for index in order:
            loaded = await runner.loadState(states[index])
            assert (loaded.tokens, loaded.rebuilt) == (prompts[index], False)
            result = await generate(runner, loaded.tokens)
            assert result.tokens == cold[index]
            assert result.last.usage.cachedTokens >= len(prompts[index]) - 1


async def test_loading_computes_nothing_and_serves_longer_prompts(start):
    state = await (await start()).saveState({"prompt": "hello there, " * 9})
    runner = await start()
    prefix = (await runner.loadState(state)).tokens
    assert prefix == await runner.tokenize("hello there, " * 9)
    assert (await runner.metrics()).promptTokens == 0
    prompt = prefix + some_tokens(5)
    result = await generate(runner, prompt)
    assert result.last.usage.cachedTokens == len(prefix)
    await assert_greedy(runner, prompt, result.tokens)


@pytest.mark.parametrize(
    "context", [{"kCacheDtype": "q8_0"}, {"vCacheDtype": "f32"}, {"flashAttn": False}], ids=str
)
async def test_a_state_from_another_kind_of_cache_is_rebuilt(start, context):
    prompt = some_tokens(50)
    state = await (await start()).saveState({"prompt": prompt})
    runner = await start(**context)
    loaded = await runner.loadState(state)
    assert (loaded.tokens, loaded.rebuilt) == (prompt, True)
    result = await generate(runner, prompt, 8)
    assert result.last.usage.cachedTokens == 49
    assert result.tokens == (await generate(runner, prompt, 8, cachePrompt=False)).tokens


async def test_a_state_file_loads_in_every_form_however_the_model_came(start, tiny, tmp_path):
    path, prompt = tmp_path / "状态.state", some_tokens(20)
    await (await start()).saveStateFile({"prompt": prompt}, path)
    assert list(tmp_path.iterdir()) == [path]
    runner = await start(tiny.read_bytes())
    with path.open("rb") as file:
        for form in (path, str(path), file, file.fileno(), io.BytesIO(path.read_bytes())):
            assert (await runner.loadState(form)).tokens == prompt


async def test_what_does_not_belong_is_refused_and_the_cache_is_kept(start, tmp_path):
    prompt = some_tokens(40)
    state = await (await start()).saveState({"prompt": prompt})
    other = await start(tiny_models.write_llama(tmp_path / "other.gguf", seed=1))
    with pytest.raises(ModelError, match="another model"):
        await other.loadState(state)

    runner = await start(nCtx=32)
    await generate(runner, prompt[:20], 1)
    with pytest.raises(ContextOverflowError, match=r"40.*32"):
        await runner.loadState(state)
    with pytest.raises(ModelError, match="damaged"):
        await runner.loadState(state[:-1])
    with pytest.raises(ModelError, match="missing"):
        await runner.loadState(tmp_path / "missing")
    assert (await generate(runner, prompt[:20], 1)).last.usage.cachedTokens >= 19
