"""Models that cannot rewind reuse a conversation wherever it branches, with real templates."""

from functools import partial

import pytest

from tests.chat.families import FAMILIES, TOOLS
from tests.chat.scripted import Family
from tests.support import tiny_architectures, tiny_models
from tests.support.running import generate, generate_together, read, until
from tests.support.scores import assert_greedy, some_tokens

_HARMONY = ("<|start|>", "<|end|>", "<|message|>", "<|channel|>", "<|return|>", "<|call|>")
MODELS = {
    "qwen3.5": (tiny_architectures.write_qwen35, Family("Qwen3.5-4B", user=FAMILIES["qwen3"].user)),
    "lfm2": (tiny_architectures.write_lfm2, Family("LFM2.5-Instruct")),
    "gemma4": (tiny_architectures.write_gemma4, FAMILIES["gemma4"]),
    "gpt-oss": (tiny_architectures.write_gpt_oss, Family("openai-gpt-oss-120b", _HARMONY)),
    "mamba": (lambda path, **_: tiny_models.write_recurrent(path), Family()),
}
# So small a batch that the sliding windows' cells are soon recycled.
CONTEXT = {"nCtx": 4096, "nSeqMax": 4, "ramCacheMiB": 16, "swaFull": False, "nUbatch": 64}
# The most that a template adds around two messages, in these models' short tokens.
MARKUP = 70


def says(role, text, **more):
    return {"role": role, "content": text, **more}


SYSTEM = says("system", "Keep to the rules. " * 40)
FIRST = [SYSTEM, says("user", "What is the first question of all? " * 3)]
SECOND = [*FIRST, says("assistant", "This one."), says("user", "And which is next? " * 4)]


@pytest.fixture(scope="module", params=MODELS)
def model(request, tmp_path_factory):
    write, family = MODELS[request.param]
    path = tmp_path_factory.mktemp("checkpoints") / "model.gguf"
    return write(path, chat_template=family.template(), control=family.control, user=family.user)


@pytest.fixture
def start_model(start, model):
    return lambda **context: start(model, **CONTEXT | context)


async def computed(runner, judge, messages, **options):
    """How many of the prompt's tokens were not cached. Also checks the reply."""
    options = {"messages": messages, "maxGeneratedTokens": 30} | options
    result = await read(runner.createChatStream(options))
    await assert_greedy(judge, result.prompt_tokens, result.tokens)
    return result.last.usage.promptTokens - result.last.usage.cachedTokens


def size(*messages):
    return sum(len(message["content"]) for message in messages) + MARKUP


@pytest.mark.parametrize("slots", [1, 4])
async def test_every_branch_of_a_conversation_is_reused(start_model, slots):
    ask = partial(computed, await start_model(nSeqMax=slots), await start_model())
    assert await ask(FIRST) > 500
    assert await ask(SECOND) < size(*SECOND[-2:])
    assert await ask(SECOND) < 8  # a regenerate
    edit = says("user", "I take that back.")
    assert await ask([*SECOND[:-1], edit]) < size(edit)
    stranger = says("user", "Somebody else here.")
    assert await ask([SYSTEM, stranger]) < size(stranger)
    third = [says("assistant", "That one."), says("user", "And then?")]
    assert await ask([*SECOND, *third]) < size(*third)


async def test_a_formatted_prompt_has_the_same_branch_points(start, hybrid):
    runner = await start(hybrid, **CONTEXT)
    await generate(runner, await runner.formatChat({"messages": FIRST}))
    for messages in (SECOND, [SYSTEM, says("user", "Somebody else here.")]):
        usage = (await generate(runner, await runner.formatChat({"messages": messages}))).last.usage
        assert usage.promptTokens - usage.cachedTokens < size(messages[-1])


async def test_a_question_after_tool_calls_reuses_the_question_before(start, tmp_path):
    """Qwen3.5's template then drops the thoughts of the whole exchange."""
    write, family = MODELS["qwen3.5"]
    model = write(tmp_path / "m.gguf", chat_template=family.template(), user=family.user)
    runner, judge = [await start(model, **CONTEXT) for _ in range(2)]
    ask = partial(computed, runner, judge, tools=TOOLS, toolChoice="none")
    call = {"function": {"name": "weather", "arguments": {"city": "Oslo", "days": 1}}}
    exchange = [
        says("assistant", "", reasoning="Look it up.", toolCalls=[call]),
        says("tool", "Rain"),
    ]
    await ask(FIRST)
    first_round = await ask([*FIRST, *exchange])
    assert await ask([*FIRST, *exchange * 2]) < first_round + 8 < 300
    assert await ask([*FIRST, *exchange * 2, *SECOND[2:]]) < 2 * first_round + size(*SECOND[2:])


@pytest.mark.parametrize(("ram", "count"), [(0, 4), (16, 9)])
async def test_concurrent_requests_compute_what_they_share_once(start_model, ram, count):
    runner, judge = await start_model(ramCacheMiB=ram), await start_model()
    shared = some_tokens(500)
    prompts = [shared + some_tokens(20, 1 + number) for number in range(count)]
    requests = [{"prompt": prompt, "maxGeneratedTokens": 20} for prompt in prompts]
    for prompt, result in zip(prompts, await generate_together(runner, requests), strict=True):
        await assert_greedy(judge, prompt, result.tokens)
    assert (await runner.metrics()).promptTokens <= len(shared) + count * (20 + 16)


async def test_the_third_prompt_reuses_what_the_first_two_had_in_common(start_model):
    runner, shared = await start_model(), some_tokens(300)
    results = [await generate(runner, shared + some_tokens(100, seed)) for seed in (1, 2, 3)]
    assert results[2].last.usage.cachedTokens == len(shared)


@pytest.mark.parametrize("ram", [0, 16])
async def test_a_retry_goes_on_where_the_cancelled_prompt_was(start_model, ram):
    runner, judge = await start_model(ramCacheMiB=ram), await start_model()
    prompt, reached = some_tokens(3000), 0
    async with runner.createGenerationStream({"prompt": prompt, "maxGeneratedTokens": 0}) as stream:
        while reached < 500:
            reached += len((await anext(stream)).tokens)
    await until(runner, lambda now: now.activeStreams == 0)
    result = await generate(runner, [*prompt, 50])
    assert result.last.usage.cachedTokens >= reached
    await assert_greedy(judge, [*prompt, 50], result.tokens)


async def test_a_loaded_state_serves_every_prompt_that_starts_with_it(start_model):
    runner, saver, prefix = await start_model(nSeqMax=1), await start_model(), some_tokens(300)
    await runner.loadState(await saver.saveState({"prompt": prefix}))
    for ending in (some_tokens(50, 1), some_tokens(50, 2), []):
        result = await generate(runner, prefix + ending)
        assert result.last.usage.cachedTokens >= len(prefix) - 1 - (not ending)
        await assert_greedy(saver, prefix + ending, result.tokens)


async def test_checkpoints_count_against_the_ram_cache(start, hybrid):
    runner = await start(hybrid, **CONTEXT | {"ramCacheMiB": 1})
    sizes = []
    for seed in range(30):
        await generate(runner, some_tokens(40, seed), 2)
        sizes.append((await runner.metrics()).ramCacheBytes)
    assert 0 < sizes[0] < sizes[1]
    assert 2**20 - 2 * sizes[0] < max(sizes) <= 2**20


async def test_a_private_prompt_leaves_no_checkpoint_and_uses_none(start_model):
    runner = await start_model()
    options = {"messages": FIRST, "maxGeneratedTokens": 4}
    await read(runner.createChatStream(options | {"cachePrompt": False}))
    assert (await runner.metrics()).ramCacheBytes == 0
    assert (await read(runner.createChatStream(options))).last.usage.cachedTokens == 0
    private = await read(runner.createChatStream(options | {"cachePrompt": False}))
    assert private.last.usage.cachedTokens == 0
