"""`dropOldTurns`: a history that outgrows the context."""

import itertools
import random
import re

import pytest

from llamarunner import ContextOverflowError, ModelError
from tests.chat.families import FAMILIES, TOOLS
from tests.chat.scripted import Stage
from tests.support import tiny_projectors
from tests.support.running import read


def history(rng, turns):
    """Each message has a word of its own. Also gives the places where turns start."""
    messages, starts = [], []

    def add(role, **more):
        words = f"W{len(messages)}W" + " and so on" * rng.randrange(25)
        messages.append({"role": role, "content": words, **more})

    add("system")
    for turn in range(turns):
        starts.append(len(messages))
        for _ in range(rng.choice([1, 1, 2])):
            add("user")
        if turn == turns - 1:
            return messages, starts
        if rng.random() < 0.4:
            function = {"name": "weather", "arguments": {"city": "Ely"}}
            add("assistant", toolCalls=[{"id": f"call{turn:05}", "function": function}])
            if rng.random() < 0.3:
                add("user")
            add("tool", toolCallId=f"call{turn:05}")
        add("assistant")
        if rng.random() < 0.03:
            add("system")
    raise AssertionError


async def prompted(runner, messages, **options):
    options = {"messages": messages, "dropOldTurns": True, "maxDurationMs": 0} | options
    return await read(runner.createChatStream(options))


@pytest.mark.parametrize("name", ["plain", "qwen3", "gemma4", "llama3"])
async def test_whole_old_turns_go_and_the_rest_stays(start, tmp_path, name):
    runner = await Stage(start, tmp_path).runner(FAMILIES[name])
    rng = random.Random(name)
    for turns in (1, 3, 20, 60, 150):
        messages, starts = history(rng, turns)
        result = await prompted(runner, messages, tools=TOOLS, maxGeneratedTokens=-1)
        shown = {int(each) for each in re.findall(r"W(\d+)W", result.phase("prompt")[-1].piece)}
        cut = min(at for at in shown if messages[at]["role"] != "system")
        assert cut in starts
        assert shown == {at for at, m in enumerate(messages) if at >= cut or m["role"] == "system"}
        assert (result.last.droppedMessages or 0) == len(messages) - len(shown)
        assert len(result.prompt_tokens) <= 8192 * 7 / 8
        assert cut == 1 or len(result.prompt_tokens) > 8192 * 5 / 8
    assert cut > 1


async def test_no_turn_goes_while_the_reply_has_room_and_then_as_few_as_must(start):
    runner = await start(nCtx=512)

    async def dropped(length, most=-1):
        turns = [("user", "I am Ann."), ("assistant", "Hi."), ("user", "Go on."), ("assistant", "")]
        messages = [{"role": role, "content": text} for role, text in [*turns, ("user", "Who?")]]
        messages[3]["content"] = "7" * (
            length - len((await prompted(runner, messages)).prompt_tokens)
        )
        return (await prompted(runner, messages, maxGeneratedTokens=most)).last.droppedMessages or 0

    assert [await dropped(length) for length in (423, 448, 449, 470, 520)] == [0, 0, 2, 2, 4]
    assert [await dropped(length, 8) for length in (504, 505)] == [0, 2]


async def test_a_long_system_prompt_does_not_make_cuts_take_all_the_turns(start):
    runner = await start(nCtx=2048)
    messages = [{"role": "system", "content": "7" * 1500}]
    for _ in range(60):
        messages += [{"role": "user", "content": "And?"}]
        result = await prompted(runner, messages, maxGeneratedTokens=-1)
        assert not result.last.droppedMessages or 1792 - 200 < len(result.prompt_tokens) <= 1792
        messages += [{"role": "assistant", "content": "77777 77777"}]
    assert result.last.droppedMessages > 80


async def test_a_long_chat_is_cut_seldom_and_so_stays_cached(start, any_architecture):
    runner = await start(any_architecture, nCtx=1024, ramCacheMiB=32)
    chat = runner.chat(system="Be brief.", max_tokens=8, ignore_eos=True, temperature=0)
    replies = [await chat.ask(f"Question {n} of the lot?") for n in range(45)]
    dropped = [reply.dropped_messages for reply in replies]
    assert (len(chat.messages), dropped[0], dropped) == (91, 0, sorted(dropped))
    assert 2 <= len(set(dropped)) - 1 <= 8
    for before, reply in itertools.pairwise(replies):
        assert reply.finish_reason == "length"
        if before.dropped_messages == reply.dropped_messages:
            assert reply.usage.promptTokens - reply.usage.cachedTokens < 100


async def test_only_a_chat_drops_turns_unasked_and_never_the_last(start):
    runner = await start(nCtx=512)
    messages, _ = history(random.Random(1), 12)
    with pytest.raises(ContextOverflowError):
        await runner.ask(messages)
    assert (await runner.ask(messages, drop_old_turns=True, max_tokens=1)).dropped_messages
    chat = runner.chat(messages=messages[:-1])
    with pytest.raises(ContextOverflowError):
        await chat.ask("x" * 600)
    assert len(chat.messages) == len(messages) - 1


async def test_an_error_names_the_message_by_its_own_place(start):
    runner = await start(nCtx=512)
    messages, _ = history(random.Random(2), 30)
    messages[-1]["content"] = [tiny_projectors.image(1)]
    with pytest.raises(ModelError, match="needs a projector") as caught:
        await prompted(runner, messages)
    assert caught.value.path == f"messages[{len(messages) - 1}].content[0]"
    assert str(caught.value).startswith(f"{caught.value.path}: the model")


async def test_pictures_count_and_go_with_their_turns(start, sliding, tmp_path):
    runner = await start(sliding, nCtx=256)
    await runner.loadProjector(tiny_projectors.write_non_causal(tmp_path / "eyes.gguf"))
    chat = runner.chat(max_tokens=2)
    for seed in range(12):
        reply = await chat.ask([tiny_projectors.image(seed), "This?"])
    assert (reply.dropped_messages > 0, reply.usage.promptTokens <= 254) == (True, True)
