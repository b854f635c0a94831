"""However media is cached, split, shared or interrupted, the reply is a fresh run's."""

import random

import pytest

from llamarunner import ContextOverflowError, InvalidStateError, OptionError
from tests.support import tiny_projectors
from tests.support.running import generate, read, until
from tests.support.tiny_projectors import agree, ask, audio, chat_options, image

every_family = pytest.mark.parametrize(
    "name", ["tiling", "non-causal", "mrope", "audio", "recurrent"]
)


def after_media(result):
    return len(result.prompt_tokens) - result.prompt_tokens[::-1].index(-1)


@every_family
async def test_the_cache_tells_media_apart(start_family, families, name):
    runner, part = await start_family(name), families[name].part
    first = await ask(runner, part(1), "one")
    reworded = await ask(runner, part(1), "two")
    other = await ask(runner, part(2), "two")
    if name in ("tiling", "mrope", "audio"):  # The others' caches cannot always go back.
        assert reworded.last.usage.cachedTokens >= after_media(first)
    assert other.last.usage.cachedTokens <= first.prompt_tokens.index(-1)
    assert not agree(reworded, other)
    assert agree(reworded, await ask(runner, part(1), "two", cachePrompt=False))
    assert agree(other, await ask(runner, part(2), "two", cachePrompt=False))


@every_family
async def test_a_crowd_gets_the_replies_of_lone_streams(start_family, families, name):
    part, chance = families[name].part, random.Random(name)
    questions = [
        (part(1), "a"),
        (part(1), "b", part(2)),
        ("look ", part(2), part(1), " and tell"),
        ("only text " * 9,),
    ]
    lone = await start_family(name)
    expected = [await ask(lone, *each, cachePrompt=False) for each in questions]
    longest = max(len(each.prompt_tokens) for each in expected) + 16
    runner = await start_family(
        name,
        nCtx=longest,
        nCtxTotal=longest,
        nSeqMax=3,
        nUbatch=17,
        nThreads=3,
        ramCacheMiB=4,
        speculation=True,
    )
    picks = [chance.randrange(4) for _ in range(8 if part is audio else 40)]
    streams = [runner.createChatStream(chat_options(*questions[pick])) for pick in picks]
    for index, (pick, stream) in enumerate(zip(picks, streams, strict=True)):
        if index % 4 == 3:
            stream.cancel()
        else:
            assert agree(await read(stream), expected[pick])
    await until(runner, lambda metrics: not any(slot.busy for slot in metrics.slots))


@pytest.mark.parametrize("name", ["tiling", "mrope"])
async def test_a_chunk_that_was_left_half_read_is_not_reused(start_family, name):
    runner = await start_family(name, nUbatch=2)
    picture = image(1, 160, 160)
    expected = await ask(runner, picture, cachePrompt=False)
    for progress in (14, 20, 26):
        async with runner.createChatStream(chat_options(picture)) as stream:
            for _ in range(progress):
                await anext(stream)
        assert agree(expected, await ask(runner, picture))
        await ask(runner, "text that takes the slot")


async def test_streams_with_one_picture_read_it_once(start_family):
    runner = await start_family("tiling", nSeqMax=3)
    streams = [runner.createChatStream(chat_options(image(1), text)) for text in "abc"]
    first, *others = [await read(stream) for stream in streams]
    assert all(each.last.usage.cachedTokens >= after_media(first) for each in others)


async def test_another_projector_gets_nothing_from_the_cache(start_family, tmp_path):
    runner = await start_family("tiling")
    before = await ask(runner, image(1))
    started = runner.createChatStream(chat_options(image(1)))
    await runner.loadProjector(tiny_projectors.write_tiling(tmp_path / "other.gguf", seed=1))
    after = await ask(runner, image(1))
    assert after.last.usage.cachedTokens == before.prompt_tokens.index(-1)
    assert not agree(before, after)
    assert agree(before, await read(started))


async def test_text_flows_while_a_picture_is_encoded_and_cancelling_ends_that(start_family):
    runner = await start_family("mrope", nCtx=8192, nSeqMax=2)
    stream = runner.createChatStream(chat_options(image(1, 512, 512)))
    await until(runner, lambda metrics: metrics.promptTokens > 0)
    before = (await runner.metrics()).promptTokens
    text = await generate(runner, "hello", 8)
    stream.cancel()
    metrics = await until(runner, lambda metrics: metrics.activeStreams == 0)
    assert metrics.promptTokens - before < 4096 + len(text.prompt_tokens)
    assert (await ask(runner, image(2))).last.finishReason == "length"


async def test_closing_ends_an_encoding(start_family):
    runner = await start_family("mrope", nCtx=8192)
    stream = runner.createChatStream(chat_options(image(1, 512, 512)))
    await until(runner, lambda metrics: metrics.promptTokens > 0)
    await runner.aclose()
    with pytest.raises(InvalidStateError):
        await read(stream)


@pytest.mark.parametrize("name", ["tiling", "mrope"])
async def test_samplers_guidance_drafts_and_shifts_work_around_media(start_family, families, name):
    runner = await start_family(name, nCtx=256, nSeqMax=2)
    await runner.loadDraftModel(families[name].model)
    samplers = [{"type": "penalties", "penaltyRepeat": 1.2}, {"type": "dry", "dryMultiplier": 1}]
    options = {"samplers": [*samplers, {"type": "top-k", "topK": 1}], "maxGeneratedTokens": 24}
    plain = await ask(runner, image(1), **options)
    assert agree(plain, await ask(runner, image(1), **options, speculation=True))
    neutral = {"negativePrompt": "no", "scale": 1}
    assert agree(plain, await ask(runner, image(1), **options, guidance=neutral))

    long = {"contextOverflow": "shift", "maxGeneratedTokens": 300}
    shifted = await ask(runner, image(1), **long)
    assert len(shifted.tokens) == 300
    assert agree(shifted, await ask(runner, image(1), **long, nKeep=after_media(plain)))


async def test_media_counts_against_the_context_and_the_step(start_family):
    with pytest.raises(ContextOverflowError, match="do not fit in the context of 64"):
        await ask(await start_family("tiling", nCtx=64), image(1))
    with pytest.raises(OptionError, match=r"16 tokens in one step.*nUbatch"):
        await ask(await start_family("non-causal", nUbatch=8), image(1))


async def test_a_long_sound_has_several_chunks(start_family):
    runner = await start_family("audio")
    short, long = await ask(runner, audio(1)), await ask(runner, audio(1, seconds=40))
    assert long.prompt_tokens.count(-1) > short.prompt_tokens.count(-1) > 0
