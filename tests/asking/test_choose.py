"""`choose`, and the cached `evaluate` under it."""

import math

import numpy as np
import pytest

from llamarunner import ContextOverflowError, OptionError
from tests.chat.families import FAMILIES
from tests.chat.scripted import Stage
from tests.support import tiny_models
from tests.support.scores import cold_logits, some_tokens

LABELS = ["bill", "billing", "a whole phrase", "<|im_end|>"]
QUESTION = "Which is it? " * 24


@pytest.mark.parametrize("slots", [1, 3])
async def test_whole_labels_are_scored_from_one_reading(start, any_architecture, slots):
    runner = await start(any_architecture, nSeqMax=slots, ramCacheMiB=16)
    chances = await runner.choose(QUESTION, LABELS, system="Sort it.")
    computed = (await runner.metrics()).promptTokens

    scores = dict.fromkeys(LABELS, 0)
    for order in (LABELS, LABELS[::-1]):
        listed = "".join(f"\n- {label}" for label in order)
        asked = f"{QUESTION}\n\nAnswer with exactly one of these, and nothing else:{listed}"
        messages = [{"role": "system", "content": "Sort it."}, {"role": "user", "content": asked}]
        prompt = await runner.tokenize(await runner.formatChat({"messages": messages}))
        for label in LABELS:
            plain = {"addBosAndEos": False, "parseSpecialControlTokens": False}
            tokens = [*prompt, *await runner.tokenize(label, plain), tiny_models.EOS]
            logprobs = await cold_logits(runner, tokens, output="logprobs")
            scores[label] += logprobs[len(prompt) - 1 :].sum() / 2
    assert list(chances) == sorted(LABELS, key=scores.get, reverse=True)
    assert sum(chances.values()) == pytest.approx(1)
    for label in LABELS:
        ratio = math.log(chances[label] / chances["bill"])
        assert ratio == pytest.approx(scores[label] - scores["bill"], abs=1e-4)
    assert computed < len(prompt) + 160 < 1.5 * len(prompt)


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
async def test_it_works_with_every_familys_template(start, tmp_path, family):
    runner = await Stage(start, tmp_path).runner(family)
    # This model dislikes every token but the end, so the shorter label wins.
    assert list(await runner.choose("Well?", ["yes please", "yes"])) == ["yes", "yes please"]


async def test_odd_labels(runner):
    assert await runner.choose("Well?", ["only", "only"]) == {"only": 1}
    for labels, message in (("ab", "expected a list"), ([], "empty"), (["a", ""], r"labels\[1\]")):
        with pytest.raises(OptionError, match=message):
            await runner.choose("Well?", labels)
    trims = "{% for m in messages %}{{ m.content | trim }};{% endfor %}"
    with pytest.raises(OptionError, match="are the same to this model"):
        await runner.choose("Well?", ["a", "a "], chat_template=trims)


@pytest.mark.parametrize("text", ["word " * 20_000, "Well?"], ids=["text", "labels"])
async def test_too_much_is_refused_before_each_label_is_tokenized(runner, monkeypatch, text):
    tokenize, seen = type(runner).tokenize, []
    monkeypatch.setattr(type(runner), "tokenize", lambda *given: seen.append(1) or tokenize(*given))
    with pytest.raises(ContextOverflowError) as caught:
        await runner.choose(text, [f"label {number}" for number in range(1000)])
    assert caught.value.details["tokens"] > caught.value.details["limit"]
    assert len(seen) == 2


@pytest.mark.parametrize("output", ["logprobs", "all-logits"])
async def test_later_positions_alone_reuse_the_prefix(start, any_architecture, output):
    runner = await start(any_architecture, ramCacheMiB=16)
    stem = some_tokens(200)
    for seed in (1, 2, 3):
        before, prompt = (await runner.metrics()).promptTokens, stem + some_tokens(5, seed)
        later = await runner.evaluate({"prompt": prompt, "output": output, "fromPosition": 199})
        assert (await runner.metrics()).promptTokens - before == (205 if seed == 1 else 6)
    assert np.array_equal(later, (await cold_logits(runner, prompt, output=output))[199:])
    for options in ({"output": output, "fromPosition": 200}, {"fromPosition": 1}):
        with pytest.raises(OptionError, match="fromPosition"):
            await runner.evaluate({"prompt": stem} | options)
