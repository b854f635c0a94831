"""Draft heads: tiny ones with random weights, and ones that are built to be right."""

import random
import shutil

import pytest

from llamarunner import ModelError, load
from tests.scheduling import test_shortcuts
from tests.scheduling.test_shortcuts import assert_same_as_plain, only, words
from tests.support import tiny_heads
from tests.support.platforms import SANDBOX
from tests.support.running import generate, starter
from tests.support.tiny_heads import cycle_after, make_cyclic

# Without our attention, a greedy stream goes by fixed costs, and not by this machine's clock.
TUNED = test_shortcuts.TUNED | {"flashAttn": False}
PAIRS = {
    "mtp": ("hybrid", tiny_heads.write_qwen35_mtp),
    "eagle3": ("tiny", tiny_heads.write_eagle3),
    "eagle3-experts": ("experts", tiny_heads.write_eagle3),
    "eagle3-hybrid": ("hybrid", tiny_heads.write_eagle3),
    "dflash": ("tiny", tiny_heads.write_dflash),
    "dflash-hybrid": ("hybrid", tiny_heads.write_dflash),
    "assistant": ("gemma4", tiny_heads.write_gemma4_assistant),
}
# Shorter than the cycle, so that nothing but a head can guess it.
LENGTH = 80


@pytest.fixture(params=PAIRS)
def pair(request, tmp_path):
    """Writes a model and its head."""
    name, write = PAIRS[request.param]

    def pair(*, is_right):
        model = shutil.copy(request.getfixturevalue(name), tmp_path / "model.gguf")
        if is_right:
            make_cyclic(model)
        return model, write(tmp_path / "head.gguf", model, is_right=is_right)

    return pair


async def assert_guessed(runner, prompt, least=0.65, **options):
    result = await generate(runner, prompt, LENGTH, **options)
    assert result.tokens == cycle_after(prompt[-1], LENGTH)
    assert result.last.timings.acceptedTokens > least * LENGTH
    return result


async def test_a_right_head_is_right_from_any_start(start, pair, caplog):
    model, head = pair(is_right=True)
    runner = await start(model, **TUNED | {"nUbatch": 32})
    await runner.loadDraftModel(head)
    await runner.info()  # by its answer, the engine's remarks on loading have arrived
    caplog.clear()
    first = await assert_guessed(runner, words(0, 100))
    assert first.last.timings.draftedTokens == first.last.timings.acceptedTokens
    # A further turn, a prefix that another slot holds, and a prompt that is cached whole.
    await assert_guessed(runner, words(0, 100) + first.tokens + words(1, 9))
    await assert_guessed(runner, words(0, 60) + words(2, 9))
    await assert_guessed(runner, words(0, 60) + words(2, 9))
    assert [each.message for each in caplog.records if each.levelname != "DEBUG"] == []


async def test_a_head_finds_its_place_again_after_wrong_guesses(start, pair):
    """A ban makes the model leave its cycle once in each round, which the head cannot know."""
    model, head = pair(is_right=True)
    runner = await start(model, **TUNED)
    await runner.loadDraftModel(head)
    prompt = words(0, 20)
    banned = cycle_after(prompt[-1], 15)[-1]
    biases = [{"token": banned, "bias": "-inf"}, {"token": cycle_after(banned, 3)[-1], "bias": 5}]
    samplers = [{"type": "logit-bias", "logitBias": biases}, {"type": "top-k", "topK": 1}]
    options = {"prompt": prompt, "maxGeneratedTokens": LENGTH, "samplers": samplers}
    [result] = await assert_same_as_plain(start, model, runner, [options])
    timings = result.last.timings
    assert timings.acceptedTokens > 0.6 * LENGTH
    assert 0 < timings.draftedTokens - timings.acceptedTokens <= 7


async def test_a_random_head_changes_no_token(start, pair, caplog):
    model, head = pair(is_right=False)
    runner = await start(model, **TUNED | {"nUbatch": 24, "nCtxTotal": 512})
    await runner.loadDraftModel(head)
    choose = random.Random(5)
    options = [
        {
            "prompt": words(choose.randrange(3), choose.randint(1, 150)) + words(n, 5),
            "maxGeneratedTokens": choose.randint(1, 60),
            "samplers": [only("ab"), {"type": "dist", "seed": n}],
            "speculation": n % 5 > 0,
        }
        for n in range(16)
    ]
    for some in (options[:12], *([each] for each in options[12:])):
        await assert_same_as_plain(start, model, runner, some)
    assert "lost its place" not in caplog.text


async def test_load_turns_a_head_on_by_itself(hybrid, tmp_path):
    (folder := tmp_path / "repository").mkdir()
    model = make_cyclic(shutil.copy(hybrid, folder / "m-Q8_0.gguf"))
    tiny_heads.write_qwen35_mtp(folder / "mtp-m-Q8_0.gguf", model, is_right=True)
    joined = tiny_heads.write_qwen35_mtp(tmp_path / "m.gguf", model, with_model=True, is_right=True)
    options, prompt = {"context": {"nThreads": 1, "nCtx": 256, "flashAttn": False}}, words(0, 9)
    for name, sandbox in ((folder, False), (joined, False), (joined, "process")):
        async with load(name, options, sandbox=sandbox) as runner:
            await assert_guessed(runner, prompt)
        async with load(name, options, draft=False) as runner:
            assert (await generate(runner, prompt, LENGTH)).last.timings.acceptedTokens < 5


async def test_a_head_runs_in_the_sandbox_and_can_be_replaced(tiny, tmp_path):
    model = make_cyclic(shutil.copy(tiny, tmp_path / "model.gguf"))
    async with starter(model, sandbox=SANDBOX) as start:
        runner = await start(**TUNED)
        for write in (tiny_heads.write_dflash, tiny_heads.write_eagle3):
            await runner.loadDraftModel(write(tmp_path / "head.gguf", model, is_right=True))
            await assert_guessed(runner, words(0, 9), cachePrompt=False)
        await runner.loadDraftModel(model)
        await assert_guessed(runner, words(0, 9), 0.4, cachePrompt=False)


@pytest.mark.parametrize(
    ("made_for", "write", "more", "loaded", "message"),
    [
        ("hybrid", tiny_heads.write_qwen35_mtp, {}, "tiny", "another architecture"),
        ("gemma4", tiny_heads.write_gemma4_assistant, {}, "tiny", "another architecture"),
        ("tiny", tiny_heads.write_eagle3, {}, "sliding", "does not give out"),
        ("tiny", tiny_heads.write_eagle3, {"target_layers": [0, 1, 2]}, "tiny", "reads layer 2"),
        ("tiny", tiny_heads.write_dflash, {"target_layers": [0, 9]}, "tiny", "reads layer 9"),
        ("tiny", tiny_heads.write_dflash, {}, "smol", "another vocabulary"),
    ],
)
async def test_a_head_of_another_model_is_refused(
    request, start, tmp_path, made_for, write, more, loaded, message
):
    head = write(tmp_path / "head.gguf", request.getfixturevalue(made_for), **more)
    runner = await start(request.getfixturevalue(loaded), **TUNED)
    with pytest.raises(ModelError, match=message):
        await runner.loadDraftModel(head)
    assert len((await generate(runner, budget=3, stopOnEndOfGenerationTokens=False)).tokens) == 3
    with pytest.raises(ModelError, match="is a draft head"):
        await start(head)
