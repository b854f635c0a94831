"""GBNF: what it matches, and that no grammar stops the process."""

import random
import re

import pytest

from llamarunner import OptionError
from tests.support.running import generate
from tests.support.tiny_models import FIRST_BYTE, IM_START

from .scripted import Family
from .test_schemas import sampling


def doubling(levels, body):
    rules = [f"r{n} ::= " + body.replace("@", f"r{n + 1}") for n in range(levels)]
    return "\n".join(["root ::= r0", *rules, f'r{levels} ::= "a"'])


BAD = {
    "left recursion": ('root ::= root "x" | "y"', "left recursion: the rule 'root'"),
    "hidden left recursion": ('root ::= a root "x" | "y"\na ::= b\nb ::= ""', "left recursion"),
    "brackets": ("root ::= " + "(" * 10_000 + '"a"' + ")" * 10_000, "depth limit"),
    "undefined": ("root ::= thing", "'thing' is not defined"),
    "no root": ('start ::= "a"', "no 'root' rule"),
    "unclosed": ('root ::= "a', "unexpected end"),
    "NUL": ('root ::= "a\0"', "NUL"),
    "only itself": ("root ::= root", "matches no text"),
    "count": ('root ::= "a"{0,5000}', "repetition count over 2000"),
    "long repeat": (f'root ::= "{"a" * 500_000}"{{2000}}', "too large"),
    "many repeats": ("root ::= " + ".{0,2000} " * 50_000, "too large"),
    "stacked repeats": ('root ::= "a"' + "+" * 500_000, "too large"),
    "ambiguous start": (doubling(100, '@ "x" | @ "y"'), "too ambiguous"),
    "ambiguous later": ('root ::= "a" root "x" | "a" root "y"', "too ambiguous"),
    "dead end": ('root ::= "a" [z-a]', "allows no token"),
}


@pytest.mark.parametrize(("grammar", "reason"), BAD.values(), ids=BAD)
async def test_a_bad_grammar_is_refused_with_the_reason(start, grammar, reason):
    runner = await start()
    with pytest.raises(OptionError, match=f"^grammar: .*{re.escape(reason)}[^\n]*$"):
        await generate(runner, budget=100, grammar=grammar)
    assert (await generate(runner, grammar='root ::= "fine"')).text == "fine"


@pytest.mark.parametrize(
    ("grammar", "pattern"),
    [
        (doubling(200, "@ | @"), "a"),
        ('root ::= (("a" | "a")* "b"?)* "."', r"[ab]*\."),
        (
            "# note\r\nroot ::= [α-γ]{2} [^\\x00-\\U0001F998\\U0001F99A-\\U0010FFFF]\r\n",
            "[α-γ]{2}🦙",
        ),
        ("root ::= <[100,101]> | <[100,102]> | <[100,103]> | <[100,104]>", "[a-e]"),
        ("root ::= !<[0-99,102-999]> <|im_start|>", r"[ab]<\|im_start\|>"),
        ("root ::= .{8}", "[^\ufffd]{8}"),
    ],
    ids=["shared rules", "ambiguous loops", "wide", "token sets", "named tokens", "whole UTF-8"],
)
async def test_output_matches(start, grammar, pattern):
    runner = await start()
    for seed in range(8):
        result = await generate(runner, budget=200, grammar=grammar, samplers=sampling(seed))
        assert re.fullmatch(pattern, result.text)
        assert result.last.finishReason == "eos"


async def test_a_control_token_does_not_pass_as_text(stage):
    result, _ = await stage.play(Family(), "a<|im_start|>", grammar="root ::= .{13}")
    assert result.tokens[0] == FIRST_BYTE + ord("a")
    assert IM_START not in result.tokens


_ITEMS = ['"a"', '"é"', '""', "[a-c]", "[^a]", "[]", ".", "<[100,7-9]>", "!<[5]>", "root", "a", "b"]
_NOISE = [*'()[]{}<>|"\\!#^-,\n', "::=", "{3,1}", "\\x", "<[99999999999]>"]


def random_body(rng, depth=0):
    def item():
        atom = f"({random_body(rng, depth + 1)})" if rng.random() < 0.3 - depth / 10 else None
        return (atom or rng.choice(_ITEMS)) + rng.choice(
            ["", "", "", "*", "+", "?", "{0}", "{1,3}"]
        )

    sequences = (" ".join(item() for _ in range(rng.randint(0, 3))) for _ in range(5))
    return " | ".join(next(sequences) or '""' for _ in range(rng.randint(1, 5)))


@pytest.mark.parametrize(
    "seeds", [range(400), pytest.param(range(400, 6000), marks=pytest.mark.heavy)]
)
async def test_random_grammars_run_or_are_refused(start, seeds):
    runner = await start()
    outcomes = []
    for seed in seeds:
        rng = random.Random(seed)
        grammar = "".join(
            f'{name} ::= "a"? "b" {random_body(rng)}\n' for name in ("root", "a", "b")
        )
        if seed % 3 == 0:
            at = rng.randrange(len(grammar))
            grammar = grammar[:at] + rng.choice(_NOISE) + grammar[at + rng.randint(0, 2) :]
        options = {"grammar": grammar, "samplers": sampling(seed), "speculation": seed % 2 == 0}
        try:
            outcomes.append((await generate(runner, budget=8, **options)).last.finishReason)
        except OptionError as error:
            outcomes.append(str(error).partition(":")[0])
    assert set(outcomes) == {"eos", "length", "grammar"}
