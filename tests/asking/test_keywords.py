"""`logprobs`, `timeout`, `cache_prompt` and `guidance`, and plain arguments for vectors."""

import json
import math

import anyio
import numpy as np
import pytest

from llamarunner import OptionError, load
from tests.asking.script import Script, calls
from tests.server.process import RERANKER
from tests.support.running import generate, until

QUESTION = "What is the capital of France?"


async def test_logprobs_spell_the_reply(smol):
    async with load(smol, n_threads=1) as runner:
        reply = await runner.ask(QUESTION, logprobs=3, temperature=0, max_tokens=7)
        assert (await runner.ask(QUESTION, max_tokens=1)).logprobs is None
    assert "".join(each.piece for each in reply.logprobs) == reply.text
    assert "Paris" in reply.text
    for each in reply.logprobs:
        assert (len(each.top), each.top[0].token) == (3, each.token)
        assert 0 < sum(math.exp(rival.logprob) for rival in each.top) <= 1.001


async def test_timings_add_up_over_rounds(start):
    runner, lasts = await start(nCtx=2048), []
    create = runner.createChatStream
    runner.createChatStream = lambda *a, **k: lasts.append(create(*a, **k)) or lasts[-1]
    chat = runner.chat(tools=[math.floor], logits_processor=Script(calls(("floor", {"x": 1})), "1"))
    reply = await chat.ask("Round 1 down.")
    assert len(lasts) == 2
    assert reply.timings.promptMs == sum(each._last.timings.promptMs for each in lasts) > 0


async def test_cache_prompt(start):
    runner = await start()
    replies = [
        await runner.ask(QUESTION, max_tokens=1, cache_prompt=each) for each in (None, True, False)
    ]
    assert [each.usage.cachedTokens > 0 for each in replies] == [False, True, False]


async def test_guidance_changes_the_reply(start):
    runner = await start(nSeqMax=2)

    async def text(scale):
        guidance = scale and {"negative_prompt": "something else", "scale": scale}
        return (await runner.ask(QUESTION, max_tokens=12, temperature=0, guidance=guidance)).text

    assert await text(None) == await text(1) != await text(8)


async def test_a_timeout_stops_the_work_and_leaves_the_chat_as_it_was(start):
    runner = await start()
    chat = runner.chat(timeout=0.05)
    with pytest.raises(TimeoutError, match=r"^timeout"):
        await chat.ask(QUESTION, logits_processor=lambda *_: anyio.sleep_forever())
    await until(runner, lambda now: now.activeStreams == 0)
    assert chat.messages == []
    assert (await chat.ask(QUESTION, max_tokens=2, timeout=60)).finish_reason == "length"


async def test_a_row_that_times_out_fails_alone(start):
    runner = await start(nSeqMax=2)

    async def stall_long_prompts(tokens, logits):
        return await anyio.sleep_forever() if len(tokens) > 100 else logits

    options = {"timeout": 1, "max_tokens": 1, "logits_processor": stall_long_prompts}
    errors = [reply.error async for reply in runner.ask_each(["z" * 200, "a"], **options)]
    assert list(map(type, errors)) == [TimeoutError, type(None)]


@pytest.mark.parametrize(
    "bad", [{"timeout": -1}, {"timeout": "1"}, {"logprobs": 257}, {"logprobs": True}]
)
async def test_a_bad_value_is_named(start, bad):
    with pytest.raises(OptionError, match=f"^{next(iter(bad))}: "):
        await (await start()).ask("a", **bad)


async def test_embed_takes_a_list(start):
    runner = await start()
    plain = await runner.embed(["a", "b c"], pooling="mean", normalize=False)
    spelled = await runner.embed({"inputs": ["a", "b c"], "pooling": "mean", "normalize": False})
    assert np.array_equal(plain, spelled)
    with pytest.raises(OptionError, match=r"^inputs: expected a list"):
        await runner.embed("one text")
    with pytest.raises(OptionError, match=r"^pooling: is given both"):
        await runner.embed({"inputs": ["a"], "pooling": "mean"}, pooling="last")


async def test_rerank_takes_a_query_and_documents():
    documents = ["Rates rose.", "The moon pulls the sea."]
    async with load(RERANKER, n_threads=1) as runner:
        [best] = await runner.rerank("What causes tides?", documents, top_n=1)
        assert best.index == 1
        with pytest.raises(OptionError, match=r"^documents"):
            await runner.rerank("What causes tides?")


async def test_a_stream_takes_a_sampler_file_as_a_path_and_never_as_a_string(start, tmp_path):
    runner, stack = await start(), [{"type": "top-k", "topK": 9}, {"type": "dist", "seed": 4}]
    (path := tmp_path / "stack.json").write_text(json.dumps(stack))
    tokens = [(await generate(runner, samplers=each)).tokens for each in (stack, path, [])]
    assert tokens[0] == tokens[1] != tokens[2]
    assert len(await runner.traceSamplers({"prompt": "a", "samplers": path})) > 1
    for bad, cause in ((str(path), "expected a list"), (tmp_path / "absent", "cannot be read")):
        with pytest.raises(OptionError, match=f"^samplers: .*{cause}"):
            await generate(runner, samplers=bad)
