"""`split`, with a real encoder, whose own round trip loses case, accents and layout."""

import random

import pytest

from llamarunner import InvalidStateError, OptionError, sync
from tests.server.process import EMBEDDER

WORDS = [
    "Željko",
    "模型",
    "🦙",
    "a",
    "Pelicans",
    "[SEP]",
    "x" * 90,
    "e\u0301",
    "fish.",
    "\n\n",
    "\r\n",
    "\t",
]


@pytest.fixture(scope="module")
def embedder():
    with sync.load(EMBEDDER, n_threads=1) as runner:
        yield runner


def count(runner, text):
    return len(runner.tokenize(text, {"addBosAndEos": False, "parseSpecialControlTokens": False}))


@pytest.mark.parametrize("seed", range(6))
def test_spans_fit_and_lose_nothing(embedder, seed):
    choose = random.Random(seed)
    text, most = " ".join(choose.choices(WORDS, k=200)), choose.choice([3, 20, 100])
    spans = embedder.split(text, max_tokens=most)
    assert [text[start:end] for start, end, _ in spans] == [span.text for span in spans]
    assert max(count(embedder, span.text) for span in spans) <= most
    assert "".join("".join(span.text for span in spans).split()) == "".join(text.split())


def test_the_default_is_all_that_embed_takes(embedder):
    spans = embedder.split("word " * 600)
    assert [count(embedder, span.text) for span in spans] == [254, 254, 92]
    assert len(embedder.embed([span.text for span in spans])) == 3


def test_it_cuts_at_the_largest_break_and_may_overlap(embedder):
    text = "One two. Three four.\n\nFive six. Seven eight. Nine ten."
    assert [span.text for span in embedder.split(text, max_tokens=10)] == text.split("\n\n")
    overlapping = embedder.split(text.split("\n\n")[1], max_tokens=6, overlap=3)
    assert [span.text for span in overlapping] == [
        "Five six. Seven eight.",
        "Seven eight. Nine ten.",
    ]
    assert embedder.split(" \n") == []


@pytest.mark.parametrize(
    ("text", "keywords", "path"),
    [
        (b"a", {}, "text"),
        ("\ud800", {}, "text"),
        ("a", {"max_tokens": 255}, "max_tokens"),
        ("a", {"max_tokens": 5, "overlap": 5}, "overlap"),
    ],
)
def test_a_bad_argument_is_named(embedder, text, keywords, path):
    with pytest.raises(OptionError, match=f"^{path}: "):
        embedder.split(text, **keywords)


async def test_a_failure_midway_is_raised_quietly(start, capfd):
    runner = await start()
    tokenize = runner.tokenize

    async def close_first(*arguments):
        await runner.aclose()
        return await tokenize(*arguments)

    runner.tokenize = close_first
    with pytest.raises(InvalidStateError, match="closed"):
        await runner.split("word " * 600)
    assert capfd.readouterr() == ("", "")
