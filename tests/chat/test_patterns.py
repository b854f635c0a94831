"""Patterns mean what they mean to JavaScript and to Python, and where those differ, to both."""

import itertools
import json
import random
import re
import shutil
import subprocess

import pytest

from llamarunner._options.schemas.budget import Budget
from llamarunner._options.schemas.matching import matching
from llamarunner._options.schemas.regex import counting, read_pattern

from .schemas import record, text
from .test_admission import admits
from .test_schemas import samples

TEXTS = ["".join(each) for n in range(1, 4) for each in itertools.product("aB \né", repeat=n)]
ASK_NODE = """
const [patterns, texts] = JSON.parse(require("fs").readFileSync(0));
console.log(JSON.stringify(patterns.map(([source, flags]) =>
  texts.map(text => new RegExp(source, "u" + flags).test(text)))));
"""


def automaton(pattern, *, is_wide=False):
    return matching(read_pattern(pattern, is_wide=is_wide), Budget("pattern"), is_wide=is_wide)


def random_pattern(rng, atoms, depth=0):
    def item():
        draw = rng.random()
        if draw < 0.25:
            return rng.choice(["^", "$", r"\b", r"\B"])
        if draw < 0.35:
            return f"(?<{rng.choice('=!')}{''.join(rng.choices(atoms, k=rng.randint(1, 2)))})"
        if draw < 0.5 and depth < 2:
            return f"(?{rng.choice('=!')}{random_pattern(rng, atoms, depth + 1)})"
        is_group = draw < 0.65 and depth < 2
        atom = f"({random_pattern(rng, atoms, depth + 1)})" if is_group else rng.choice(atoms)
        return atom + rng.choice(["", "", "*", "+", "?", "{2}"])

    sequences = ["".join(item() for _ in range(rng.randint(1, 3))) for _ in range(2)]
    return "|".join(sequences[: rng.choice([1, 1, 2])])


def random_patterns(count, *more_atoms):
    rng, atoms = random.Random(1), ["a", "b", "É", " ", ".", "[^A]", r"\s", *more_atoms]
    return [(random_pattern(rng, atoms), rng.choice(["", "", "i", "s", "m"])) for _ in range(count)]


def check_against(patterns, verdicts):
    checked = 0
    for (source, flags), expected in zip(patterns, verdicts, strict=True):
        pattern = f"(?{flags}){source}" if flags else source
        try:
            narrow, wide = automaton(pattern), automaton(pattern, is_wide=True)
        except ValueError as error:
            assert "looks both ways" in str(error)  # noqa: PT017
            continue
        checked += 1
        for each, matches in zip(TEXTS, expected, strict=True):
            assert narrow.accepts(each) <= matches <= wide.accepts(each), (pattern, each)
            if not set(each) & set("é\n"):
                assert narrow.accepts(each) == matches, (pattern, each)
    assert checked > len(patterns) * 0.7


def test_random_patterns_agree_with_python():
    patterns = random_patterns(150)
    compiled = [re.compile(f"(?u{flags}){source}") for source, flags in patterns]
    check_against(patterns, [[bool(each.search(one)) for one in TEXTS] for each in compiled])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_random_patterns_agree_with_javascript():
    patterns = random_patterns(1500, "[^]", "(?:[])", r"\u{61}", r"\p{ASCII}")
    patterns = [
        (source, flags) for source, flags in patterns if flags != "i" or "\\p" not in source
    ]
    given = json.dumps([patterns, TEXTS])
    said = subprocess.run(["node", "-e", ASK_NODE], input=given, capture_output=True, text=True)
    check_against(patterns, json.loads(said.stdout))


@pytest.mark.parametrize(
    ("pattern", "valid", "invalid"),
    [
        (r"^[^]*$", ["", "a\n]"], []),
        (r"^(a[]|b)[^][a-c]$", ["b\nc"], ["axc"]),
        (r"^[^]]+[][]$", ["a[", "ab]"], ["]]", "a"]),
        (r"^\p{Uppercase_Letter}\p{gc=Nd}\P{ASCII}$", ["É1é"], ["é1é", "É1e"]),
        (r"^(?i:a(?-i:b))(?<$c>c)$", ["Abc"], ["ABc", "abC"]),
        (r"^(?:(?!ab).)*$", ["ba", "aa"], ["cab"]),
        (r"^(?!.*\bno\b)", ["note"], ["a no."]),
        (r"(?=^.{2}$)\w*(?<!_)$", ["_a"], ["a_", "abc"]),
    ],
)
def test_syntax(pattern, valid, invalid):
    assert list(filter(automaton(pattern).accepts, valid + invalid)) == valid


def test_ranges_of_whole_numbers():
    for low, high in ((0, 0), (0, 128), (7, 1203), (99, 100), (215, 288)):
        pattern = re.compile(counting(low, high))
        assert [n for n in range(1300) if pattern.fullmatch(str(n))] == list(range(low, high + 1))


async def test_a_word_boundary_is_enforced(start, stage):
    pattern = r"^\b[A-Z]{3}-\d{4}$"
    schema = record({"code": text(pattern)})
    outputs = await samples(await start(nSeqMax=4), schema, 4, strictSchema=False)
    assert [bool(re.match(pattern, json.loads(each)["code"])) for each in outputs] == [True] * 4
    assert await admits(stage, text(r"\bcat\b"), '"a cat."')
    assert not await admits(stage, text(r"\bcat\b"), '"a cats"')
