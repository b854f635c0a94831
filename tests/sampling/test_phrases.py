"""`bannedPhrases`, `minTokens` and `healPrompt`."""

import random
import string

import pytest
from typing_extensions import TypedDict

from llamarunner import OptionError, sync
from tests.asking.script import Script, calls
from tests.support.running import generate


@pytest.fixture(scope="module")
def real(smol):
    with sync.load(smol, n_threads=1, n_ctx=1024) as runner:
        yield runner


def seeded(seed):
    return [{"type": "top-k", "topK": 4}, {"type": "dist", "seed": seed}]


def parts_of(text, choose, count):
    starts = choose.choices(range(len(text) - 1), k=count)
    parts = (text[at : at + choose.randint(1, 7)] for at in starts)
    return [part for part in parts if "\ufffd" not in part]


@pytest.mark.parametrize("grammar", [{}, {"grammar": "root ::= [a-f ]+"}], ids=["free", "grammar"])
async def test_no_phrase_ever_appears_and_a_seed_repeats(start, any_architecture, grammar):
    plain = await start(any_architecture)
    guessing = await start(any_architecture, speculation=True, nSeqMax=2)
    for seed in range(6):
        choose, phrases = random.Random(seed), []
        options = {"samplers": seeded(seed), "minTokens": 40, "topLogprobs": 0} | grammar
        for _ in range(3):  # each time, more of what it wrote is banned
            result = await generate(plain, "abab abab", 40, bannedPhrases=phrases, **options)
            assert [each for each in phrases if each.lower() in result.text.lower()] == []
            scored = [each.token for chunk in result.chunks for each in chunk.logprobs or ()]
            assert (scored, len(scored)) == (result.tokens, 40)
            again = await generate(guessing, "abab abab", 40, bannedPhrases=phrases, **options)
            assert again.tokens == result.tokens
            phrases = phrases + [
                each for each in parts_of(result.text, choose, 5) if len(each) > len(grammar)
            ]


async def test_the_tokens_after_going_back_are_the_models_own(start, any_architecture):
    runner, prompt = await start(any_architecture), [50, 51, 52]
    options = {"grammar": "root ::= [a-z]+", "minTokens": 12, "topLogprobs": 0}
    phrase = (await generate(runner, prompt, 12, **options)).text[3:7]
    result = await generate(runner, prompt, 12, bannedPhrases=[phrase], **options)
    scores = [each.logprob for chunk in result.chunks for each in chunk.logprobs or ()]
    cold = {"prompt": prompt + result.tokens, "output": "logprobs", "cachePrompt": False}
    assert scores == pytest.approx((await runner.evaluate(cold))[-12:].tolist(), abs=1e-4)


def test_a_real_model_says_it_another_way(real):
    question, options = "What is the capital of France?", {"temperature": 0, "max_tokens": 12}
    assert "The capital of France is Paris" in real.ask(question, **options).text
    assert (
        real.ask(question, banned_phrases=["of Spain"], **options).text
        == real.ask(question, **options).text
    )
    pieces = list(real.ask(question, banned_phrases=["the capital of"], stream=True, **options))
    assert "the capital of" not in "".join(pieces).lower()
    assert "Paris" in "".join(pieces)


async def test_a_grammar_is_left_by_another_way(start):
    runner = await start()
    for banned, left in (("red car", "red bus"), ("RED BUS", "red car")):
        result = await generate(runner, choice=["red car", "red bus"], bannedPhrases=[banned])
        assert result.text == left
    with pytest.raises(OptionError, match=r"^bannedPhrases: bans all that"):
        await generate(runner, choice=["red car", "red bus"], bannedPhrases=["red"])


def test_a_typed_answer_stays_valid(real):
    question, city = "What is the capital of France?", TypedDict("City", {"name": str})
    assert real.ask(question, output=city).value == {"name": "Paris"}
    name = real.ask(question, output=city, banned_phrases=["paris"], max_tokens=99).value["name"]
    assert "paris" not in name.lower()


def test_banning_nearly_everything(real):
    text = real.ask(
        "Hi", banned_phrases=list(string.ascii_letters), min_tokens=6, max_tokens=6
    ).text
    assert set(text).isdisjoint(string.ascii_letters)
    with pytest.raises(OptionError, match="banned"):
        real.ask("Hi", banned_phrases=list(string.ascii_letters), grammar="root ::= [a-z]+")


async def test_held_text_is_given_at_the_end_and_tools_still_work(start):
    def find(word: str):
        return word

    script = Script(calls(("find", {"word": "ab"})), "It is ab")
    chat = (await start(nCtx=2048)).chat(tools=[find], logits_processor=script)
    reply = await chat.ask("Hi", banned_phrases=["abc", "<tool_calls", '"wordy'])
    assert (reply.text, chat.messages[2]["content"]) == ("It is ab", "ab")


def test_min_tokens(real):
    question = "What is the capital of France?"
    short, long = (real.ask(question, temperature=0, min_tokens=n, max_tokens=99) for n in (0, 30))
    assert short.usage.generatedTokens < 30 <= long.usage.generatedTokens
    assert long.text.startswith(short.text)
    assert real.ask(question, output=bool, min_tokens=30).finish_reason == "eos"


@pytest.mark.parametrize(
    ("prompt", "more", "start"),
    [
        ("The capital of France is ", {}, "Paris"),
        ("The link is http:", {}, "//"),
        ("The capital of France is Par", {}, "is"),
        ("The capital of France is ", {"choice": ["Lyon", "Paris"]}, "Paris"),
        ("The capital of France is ", {"regex": "[0-9]+"}, ""),
    ],
)
def test_a_healed_prompt_goes_on_as_if_it_were_not_cut(real, prompt, more, start):
    options = {"prompt": prompt, "healPrompt": True, "maxGeneratedTokens": 4} | more
    chunks = list(real.createGenerationStream(options))
    text = "".join(chunk.piece for chunk in chunks)
    assert text.startswith(prompt + start)
    assert real.detokenize([token for chunk in chunks for token in chunk.tokens]) == text
    assert "regex" not in more or text.removeprefix(prompt).isdigit()


def test_healing_leaves_a_marker_alone_and_heeds_a_ban(real):
    def text(prompt, **more):
        return real.createGenerationStream(
            {"prompt": prompt, "maxGeneratedTokens": 4} | more
        ).text()

    assert text("Hi<|im_end|>", healPrompt=True) == text("Hi<|im_end|>")
    assert "Paris" not in text(
        "The capital of France is ", healPrompt=True, bannedPhrases=["paris"]
    )
