"""A logits processor written in Python."""

import anyio
import numpy as np
import pytest

from llamarunner import OptionError
from tests.support.running import generate, read, until
from tests.support.scores import cold_logits, log_softmax, some_tokens

PROMPT = some_tokens(20)


def stream_with(runner, processor, budget=8, **options):
    options = {"prompt": PROMPT, "maxGeneratedTokens": budget} | options
    return runner.createGenerationStream(options, logits_processor=processor)


def second_best(_, logits):
    logits[logits.argmax()] = -np.inf
    return logits


async def test_it_gets_the_tokens_and_the_models_row_in_the_readers_task(start, any_architecture):
    runner = await start(any_architecture, speculation=True)
    seen, task = [], anyio.get_current_task()

    def processor(tokens, logits):
        assert (anyio.get_current_task(), logits.dtype) == (task, np.float32)
        seen.append((tokens.tolist(), logits.copy()))
        return second_best(tokens, logits).astype(np.float64)

    result = await read(stream_with(runner, processor, topLogprobs=0))
    rows = (await cold_logits(runner, PROMPT + result.tokens, output="all-logits"))[19:-1]
    assert [tokens for tokens, _ in seen] == [PROMPT + result.tokens[:n] for n in range(8)]
    np.testing.assert_array_equal([row for _, row in seen], rows)
    assert result.tokens == [row.argsort()[-2] for _, row in seen]
    reported = [entry.logprob for chunk in result.chunks for entry in chunk.logprobs or ()]
    np.testing.assert_allclose(reported, log_softmax(rows)[range(8), result.tokens], atol=1e-5)


async def test_the_stack_the_grammar_and_guidance_still_apply(start):
    runner = await start(nSeqMax=2)
    samplers = [{"type": "penalties", "penaltyRepeat": 2}, {"type": "dist", "seed": 3}]
    guided = {"guidance": {"negativePrompt": "no"}}
    shifting = {"contextOverflow": "shift", "prompt": some_tokens(508)}
    for options in ({"samplers": samplers}, {"regex": "[0-9]{8}"}, guided, shifting):
        expected = await generate(runner, **{"prompt": PROMPT, "budget": 8} | options)
        assert (
            await read(stream_with(runner, lambda _, row: row, **options))
        ).tokens == expected.tokens


@pytest.mark.parametrize(
    "selector", [{"type": "dist"}, {"type": "mirostat", "mirostat": 2}, {"type": "adaptive-p"}]
)
async def test_forced_tokens_count_as_part_of_the_prompt(start, selector):
    runner, forced = await start(), some_tokens(5, seed=1)
    xtc = {"type": "xtc", "xtcProbability": 0.5, "seed": 1}
    samplers = [xtc, {"type": "temperature", "temp": 3}, selector | {"seed": 2}]

    def force(tokens, logits):
        if (count := len(tokens) - len(PROMPT)) < len(forced):
            logits[np.arange(len(logits)) != forced[count]] = -np.inf
        return logits

    expected = await generate(runner, PROMPT + forced, 20, samplers=samplers)
    found = await read(stream_with(runner, force, 25, samplers=samplers))
    assert found.tokens == forced + expected.tokens


async def test_others_go_on_while_it_waits_and_get_its_slot_in_the_end(start, hybrid):
    for slots in (2, 1):
        runner = await start(hybrid, nSeqMax=slots)
        expected = await read(stream_with(runner, second_best))

        async def slow(tokens, logits, runner=runner):
            if len(tokens) == len(PROMPT) + 3:
                assert len((await generate(runner, some_tokens(30, 1), 20)).tokens) == 20
            return second_best(tokens, logits)

        assert (await read(stream_with(runner, slow))).tokens == expected.tokens


@pytest.mark.parametrize(
    ("processor", "error", "message"),
    [
        (lambda _, row: None, OptionError, "must return 288 numbers, but gave NoneType"),
        (lambda _, row: row[None], OptionError, r"shape \(1, 288\)"),
        (lambda _, row: row * np.nan, OptionError, "a logit of nan"),
        (lambda _, row: row - np.inf, OptionError, "banned every token"),
        (lambda _, row: {}["own"], KeyError, "own"),
    ],
)
async def test_a_fault_ends_only_its_stream(runner, processor, error, message):
    with pytest.raises(error, match=message):
        await stream_with(runner, processor).text()
    await until(runner, lambda metrics: metrics.activeStreams == 0)
    assert len((await generate(runner)).tokens) == 16


async def test_a_time_limit_ends_a_stream_that_is_waiting_for_it(runner):
    async def slow(_, logits):
        await until(runner, lambda metrics: metrics.activeStreams == 0)
        return logits

    assert (await read(stream_with(runner, slow, maxDurationMs=100))).last.finishReason == "time"
    with pytest.raises(OptionError, match="sharesLogits: unknown key"):
        stream_with(runner, None, sharesLogits=True)
