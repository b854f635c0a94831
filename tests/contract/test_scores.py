import numpy as np
import pytest

from llamarunner import ContextOverflowError, OptionError
from tests.support.running import generate, spelling
from tests.support.scores import cold_logits, log_softmax, some_tokens
from tests.support.tiny_models import FIRST_BYTE, VOCAB_SIZE


async def test_the_three_outputs_of_evaluate_agree(start):
    runner = await start(nBatch=50)
    prompt = some_tokens(150)
    rows = await runner.evaluate({"prompt": prompt, "output": "all-logits"})
    assert (rows.shape, rows.dtype) == ((150, VOCAB_SIZE), np.float32)
    for length in (150, 1, 50, 51, 149):
        logits = await runner.evaluate({"prompt": prompt[:length]})
        np.testing.assert_array_equal(logits, rows[length - 1])
    logprobs = await runner.evaluate({"prompt": prompt, "output": "logprobs"})
    np.testing.assert_allclose(logprobs, log_softmax(rows)[range(149), prompt[1:]], atol=1e-5)


async def test_a_result_is_the_callers_to_change(runner):
    first = await runner.evaluate({"prompt": "hello"})
    kept = first.copy()
    first[:] = 0
    np.testing.assert_array_equal(await runner.evaluate({"prompt": "hello"}), kept)


async def test_evaluate_at_the_edges(start):
    runner = await start(nCtx=32)
    assert (await runner.evaluate({"prompt": [50], "output": "logprobs"})).shape == (0,)
    assert (await runner.evaluate({"prompt": [50] * 32, "output": "logprobs"})).shape == (31,)
    with pytest.raises(ContextOverflowError, match=r"33.*32"):
        await runner.evaluate({"prompt": [50] * 33})
    with pytest.raises(OptionError, match="prompt"):
        await runner.evaluate({"prompt": ""})
    with pytest.raises(OptionError, match=r"prompt\[1\]"):
        await runner.evaluate({"prompt": [50, VOCAB_SIZE]})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"minOutputBufferSize": 3, "speculation": True},
        {"samplers": [{"type": "temperature", "temp": 3}, {"type": "dist", "seed": 1}]},
    ],
    ids=["greedy", "buffered", "sampled"],
)
async def test_each_logprob_equals_a_fresh_evaluation_of_its_prefix(start, options):
    runner = await start()
    prompt = some_tokens(6) * 3
    result = await generate(runner, prompt, 5, topLogprobs=4, **options)
    chunks = result.phase("generation")
    assert all([each.token for each in chunk.logprobs] == chunk.tokens for chunk in chunks)
    scored = [each for chunk in chunks for each in chunk.logprobs]
    assert len(scored) == 5
    for step, entry in enumerate(scored):
        expected = log_softmax(await cold_logits(runner, prompt + result.tokens[:step]))
        best = np.argsort(-expected)[:4]
        assert entry.logprob == pytest.approx(expected[entry.token], abs=1e-5)
        assert [each.token for each in entry.top] == best.tolist()
        assert [each.logprob for each in entry.top] == pytest.approx(expected[best], abs=1e-5)


async def test_logprobs_carry_the_bytes_of_a_split_character_and_omit_a_stop_string(runner):
    tokens = [FIRST_BYTE + byte for byte in "é!?".encode()]
    options = spelling(tokens) | {"topLogprobs": 0, "stop": "!?"}
    result = await generate(runner, **options)
    scored = [each for chunk in result.phase("generation") for each in chunk.logprobs]
    assert [(each.piece, each.utf8, each.top) for each in scored] == [
        ("\ufffd", [0xC3], []),
        ("\ufffd", [0xA9], []),
    ]


async def test_logprobs_are_absent_unless_asked_for(runner):
    assert all(chunk.logprobs is None for chunk in (await generate(runner)).chunks)
