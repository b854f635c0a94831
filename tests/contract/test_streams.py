"""Chunks, phases and the ways in which generation ends."""

import anyio
import pytest

from llamarunner import ContextOverflowError, OptionError
from tests.support.running import generate, read, spelling, starter
from tests.support.tiny_models import EOS, FIRST_BYTE, IM_START, VOCAB_SIZE

FAVOUR_EOS = [{"type": "logit-bias", "logitBias": [{"token": EOS, "bias": 1000}]}]


def byte_tokens(data):
    return [FIRST_BYTE + byte for byte in data]


async def test_short_prompt_is_one_chunk_with_its_text(runner):
    result = await generate(runner, "hello the world", 5)
    [prompt] = result.phase("prompt")
    assert (prompt.piece, prompt.tokens) == ("hello the world", await runner.tokenize(prompt.piece))
    assert (len(result.tokens), result.last.finishReason) == (5, "length")
    assert result.text == await runner.detokenize(result.tokens)


async def test_prompt_over_the_batch_reports_progress_even_to_a_slow_reader(start):
    prompt = [FIRST_BYTE + 40 + index % 50 for index in range(600)]
    runner = await start(nCtx=700, nBatch=64)
    stream = runner.createGenerationStream({"prompt": prompt, "maxGeneratedTokens": 4})
    await anyio.sleep(0.1)
    sliced = await read(stream)
    assert [len(chunk.tokens) for chunk in sliced.phase("prompt")] == [64] * 9 + [24]
    assert sliced.prompt_tokens == prompt
    assert sliced.phase("prompt")[-1].piece == await runner.detokenize(prompt)
    assert sliced.tokens == (await generate(await start(nCtx=700), prompt, 4)).tokens


async def test_cached_part_of_a_prompt_is_still_reported(runner):
    await generate(runner, "one two three")
    again = await generate(runner, "one two three four")
    assert again.prompt_tokens == await runner.tokenize("one two three four")
    assert again.last.usage.cachedTokens >= len(await runner.tokenize("one two three"))


async def test_chunks_hold_at_least_the_buffer_size(runner):
    result = await generate(runner, budget=11, minOutputBufferSize=4)
    assert [len(chunk.tokens) for chunk in result.phase("generation")] == [4, 4, 3]
    assert result.tokens == (await generate(runner, budget=11, minOutputBufferSize=0)).tokens


async def test_budget_of_zero_generates_nothing(runner):
    result = await generate(runner, budget=0)
    assert (result.tokens, result.text, result.last.finishReason) == ([], "", "length")


@pytest.mark.parametrize("budget", [1024, -1])
async def test_full_context_ends_the_stream_and_the_runner_goes_on(start, budget):
    runner = await start(nCtx=200)
    result = await generate(runner, budget=budget, stopOnEndOfGenerationTokens=False)
    assert (len(result.prompt_tokens + result.tokens), result.last.finishReason) == (200, "context")
    assert len((await generate(runner, "again", 3)).tokens) == 3


async def test_prompt_that_does_not_fit_gives_both_counts(start):
    runner = await start(nCtx=256)
    with pytest.raises(ContextOverflowError, match=r"1000 tokens .* 256"):
        await generate(runner, [50] * 1000)
    exact = await generate(runner, [50] * 256)
    assert (exact.tokens, exact.last.finishReason) == ([], "context")


async def test_end_token_is_left_out_unless_it_is_ignored(runner):
    ended = await generate(runner, samplers=FAVOUR_EOS)
    assert (ended.tokens, ended.last.finishReason) == ([], "eos")
    ignoring = {"samplers": FAVOUR_EOS, "stopOnEndOfGenerationTokens": False}
    assert (await generate(runner, budget=2, **ignoring)).text == "<|im_end|>" * 2
    hidden = {"renderSpecialTokens": False, "maxCharsPerToken": 1}
    silent = await generate(runner, budget=2, deTokenizationOptions=hidden, **ignoring)
    assert (silent.text, silent.tokens) == ("", [EOS, EOS])


async def test_small_size_hint_never_cuts_a_token(runner):
    options = spelling([IM_START]) | {"deTokenizationOptions": {"maxCharsPerToken": 1}}
    assert (await generate(runner, **options)).text == "<|im_start|>"


async def test_stop_token_is_left_out(runner):
    tokens = (await generate(runner)).tokens
    stopped = await generate(runner, stopTokens=[tokens[5]])
    assert (stopped.tokens, stopped.last.finishReason) == (
        tokens[: tokens.index(tokens[5])],
        "stop",
    )


@pytest.mark.parametrize(
    ("stop", "text", "met"),
    [
        ("o th", "one tw", "o th"),
        (["three!"], "one two three", None),
        (["three", "two three"], "one ", "two three"),
        (["one"], "", "one"),
    ],
)
async def test_stop_string_over_several_tokens(runner, stop, text, met):
    result = await generate(runner, stop=stop, **spelling(await runner.tokenize("one two three")))
    assert (result.text, result.last.stopString) == (text, met)
    assert result.last.finishReason == ("stop" if met else "eos")


async def test_pieces_are_whole_characters(runner):
    text = "🦙 歪 naïve"
    options = spelling(byte_tokens(text.encode()))
    result = await generate(runner, **options)
    assert [chunk.piece for chunk in result.phase("generation")] == list(text)
    cut = await generate(runner, **options | {"maxGeneratedTokens": 7})
    assert (cut.text, len(cut.tokens)) == ("🦙 \ufffd", 7)


async def test_any_bytes_decode_as_python_would(runner):
    noise = [{"type": "temperature", "temp": 1000}, {"type": "dist", "seed": 1}]
    bans = [{"token": token, "bias": float("-inf")} for token in range(VOCAB_SIZE)]
    del bans[FIRST_BYTE + 0x78 : FIRST_BYTE + 256]
    samplers = [{"type": "logit-bias", "logitBias": bans}, *noise]
    result = await generate(runner, budget=400, samplers=samplers)
    data = bytes(token - FIRST_BYTE for token in result.tokens)
    assert result.text == data.decode(errors="replace") == await runner.detokenize(result.tokens)


async def test_time_limit_ends_both_phases(start):
    runner = await start(nCtx=100_000)
    result = await generate(runner, budget=-1, maxDurationMs=100)
    assert result.last.finishReason == "time"
    expired = await generate(runner, maxDurationMs=0)
    assert (expired.tokens, expired.last.finishReason) == ([], "time")


async def test_timings_follow_no_perf(start):
    runner = await start()
    timings = (await generate(runner)).last.timings
    assert min(timings.promptMs, timings.generationMs, timings.samplingMs) > 0
    quiet = await generate(runner, samplers=[{"type": "dist", "noPerf": True}])
    assert quiet.last.timings.samplingMs is None
    assert (await generate(await start(noPerf=True))).last.timings is None


@pytest.mark.parametrize("token", [-1, VOCAB_SIZE])
async def test_token_ids_out_of_range(runner, token):
    bias = [{"type": "logit-bias", "logitBias": [{"token": token, "bias": 1}]}]
    for options, path in (
        ({"samplers": bias}, r"samplers\[0\].logitBias\[0\].token"),
        ({"stopTokens": [5, token]}, r"stopTokens\[1\]"),
        ({"prompt": [token]}, r"prompt\[0\]"),
    ):
        with pytest.raises(OptionError, match=path):
            await generate(runner, **options)
    with pytest.raises(OptionError, match=r"tokens\[0\]"):
        await runner.detokenize([token])


async def test_empty_prompt_is_refused(runner):
    for prompt in ("", []):
        with pytest.raises(OptionError, match="prompt: is empty"):
            await generate(runner, prompt)


async def test_snake_case_works_everywhere(runner):
    stream = runner.create_generation_stream(
        {
            "prompt": await runner.format_chat(
                {"messages": [{"role": "user", "content": "hi"}], "add_assistant": False}
            ),
            "max_generated_tokens": 3.0,
            "samplers": [{"type": "top-k", "top_k": 1}],
            "tokenization_options": {"parse_special_control_tokens": True},
        }
    )
    last = (await read(stream)).last
    assert (last.is_phase_completed, last.finish_reason) == (True, "length")
    assert last.usage.generated_tokens == last.usage["generatedTokens"] == 3


async def test_a_seed_gives_the_same_tokens_as_a_plain_runner(runner, tiny):
    samplers = [{"type": "temperature", "temp": 2}, {"type": "dist", "seed": 7}]
    async with starter(tiny) as start_plain:
        expected = (await generate(await start_plain(), samplers=samplers)).tokens
    for _ in range(2):
        assert (await generate(runner, samplers=samplers)).tokens == expected


async def test_ban_means_the_same_in_both_forms(runner):
    first = (await generate(runner, budget=1)).tokens[0]
    for ban in (float("-inf"), "-inf"):
        bias = {"type": "logit-bias", "logitBias": [{"token": first, "bias": ban}]}
        assert first not in (await generate(runner, budget=50, samplers=[bias])).tokens
