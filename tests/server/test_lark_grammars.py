"""The grammars of custom tools in /v1/responses."""

import itertools
import random
import re
import time
from contextlib import suppress

import pytest
from lark import Lark, LarkError

from llamarunner._options.schemas.budget import Budget
from llamarunner._options.schemas.matching import spelling
from llamarunner.server._openai.responses.lark_grammar import grouped_grammar, grouped_regex
from tests.chat.families import FAMILIES
from tests.chat.scripted import Stage
from tests.server.recording import recording
from tests.support.damage import mutated

# It uses all that Codex's grammars do, such as regexes that may match nothing.
EDITS = r"""
start: "--- Edits" LF edit+ "--- Done" LF?
edit: new | gone
new: "New: " path LF (("+" | "@@ ") /(.*)/ LF)+ -> made
gone: "Gone: " path LF NOTE?
path: /(.+)/
NOTE: /[ \t]*\/\/ why:[^\r\n]*/ /\r?\n/

%import common.LF
"""
SUMS = """// A comment
?start: term (("+" | "-") term)*  # another
term.2: NUM
    // Between the choices
    | "x"i ~ 1..2
    | [ "~" ] "a".."c" { ,2 }
%import common.SIGNED_INT -> NUM
%import common (WS, CNAME)
%ignore WS"""


def language(grammar):
    return spelling(grouped_grammar(grammar), Budget("grammar")).accepts


@pytest.mark.parametrize(
    ("grammar", "right", "wrong"),
    [
        (
            EDITS,
            ['--- Edits\nNew: é b\n+\n@@ "x\\\nGone: a\n // why: old\n--- Done'],
            ["--- Edits\n--- Done", "--- Edits\nNew: a\nx\n--- Done", "--- Edits\nGone: a\n"],
        ),
        (SUMS, ["-1 +\nXx - ~ab "], ["1 2", "xxx", "d", "abc"]),
        (SUMS.replace("\n", "\r\n"), ["1+x"], ["1 2"]),
        ('start: "a" | start "," "b" | "<" start', ["a", "<<a,b,b"], ["a<", "b"]),
        (r'start: "a.\x41\u00e9\\n\"\d" my-rule{2}' '\nmy-rule: "(" | ""', ['a.Aé\\n"\\d('], ["a"]),
        ("start: /a|b/ /(?i)c/ /./s", ["aC\n", "bcd"], ["a", "ACd"]),
        ("start: ESCAPED_STRING\n%import common.ESCAPED_STRING", [r'"a\"b"'], ['"a"b"', r'"a\"']),
        ("start: C_COMMENT\n%import common.C_COMMENT", ["/* a*b/ **/"], ["/* */ */"]),
    ],
)
def test_a_grammar_allows_its_own_texts(grammar, right, wrong):
    accepts = language(grammar)
    assert [text for text in (*right, *wrong) if accepts(text)] == right


def random_grammar(rng):
    def item(names, depth):
        if depth < 2 and rng.random() < 0.3:
            return rng.choice(["({})", "[{}]", "({})*", "({})+"]).format(choice(names, depth + 1))
        plain = rng.choice(['"a"', '"b."', '"a".."b"', "/[.b]/", "/a|b/", *names])
        return plain + rng.choice(["", "", "", "?", "+", "*", "~2", "~1..2"])

    def choice(names, depth=0):
        sequences = ([item(names, depth) for _ in range(rng.randint(1, 2))] for _ in range(2))
        return " | ".join(map(" ".join, itertools.islice(sequences, rng.randint(1, 2))))

    again = rng.choice(["", '| rule "."', '| "b" rule'])
    return f'start: {choice(["rule", "T"])}\nrule: {choice(["T"])} {again}\nT: "a" "."?'


@pytest.mark.parametrize("count", [12, pytest.param(400, marks=pytest.mark.heavy)])
def test_lark_parses_the_same_texts(count):
    texts = ["".join(each) for n in range(5) for each in itertools.product("ab.", repeat=n)]
    compared = 0
    for seed in range(count):
        grammar = random_grammar(random.Random(seed))
        try:
            parser = Lark(grammar, lexer="dynamic_complete", ambiguity="forest")
        except LarkError:  # It refuses a rule that has one expansion twice.
            continue
        parsed = []
        for text in texts:
            with suppress(LarkError):
                parser.parse(text)
                parsed.append(text)
        assert list(filter(language(grammar), texts)) == parsed, grammar
        compared += 1
    assert compared > count // 2


@pytest.mark.parametrize("count", [500, pytest.param(50_000, marks=pytest.mark.heavy)])
def test_any_text_soon_gives_a_pattern_or_a_reason(count):
    pieces = [each.encode() for each in [*'()["/\\|*:T', "~9", "{9", "..", "start", r"\U00ffffff"]]
    for seed in range(count):
        rng = random.Random(seed)
        text = mutated(rng, rng.choice([EDITS, SUMS]).encode(), pieces).decode(errors="replace")
        start = time.thread_time()
        try:
            assert grouped_grammar(text) is not None
        except ValueError as error:
            assert re.match("(/.*/[imsu]*|/.{79}) |line|has|is|does|defines|nests|uses", str(error))  # noqa: PT017
        assert time.thread_time() - start < 1, seed


def custom(definition, syntax="lark"):
    form = {"type": "grammar", "syntax": syntax, "definition": definition}
    return {"type": "custom", "name": "edit", "format": form}


async def test_what_cannot_be_enforced_is_refused_with_its_cause(start):
    doubling = "".join(f"r{n}: r{n + 1} r{n + 1}\n" for n in range(60))
    chain = "".join(f"r{n}: r{n + 1}\n" for n in range(2000))
    async with recording(await start()) as server:
        for tool, cause in (
            (custom('start: "a" | "(" start ")"'), "nests start within itself"),
            (custom('start: start "a"'), "has no way to end start"),
            (custom("start: other"), "does not define other"),
            (custom('start: "a"\nstart: "b"'), "defines start twice"),
            (custom('start: A\nA: b\nb: "b"'), "uses the rule b"),
            (custom("start: /a.*?b/"), "/a.*?b/ has a lazy repeat"),
            (custom("start: /a)|(b/"), "closes nothing"),
            (custom("start: /[[:alpha:]]/"), "has a set with ["),
            (custom("start: A\n%import .secret.A"), "line 2 is not in the part of Lark"),
            (custom('start: %json {"type": "object"}'), "enforced: start: %json"),
            (custom('start: ("a"'), "line 1 is not"),
            (custom('start: "a"~99999'), "repeats too much"),
            (custom(f'start: r0\n{doubling}r60: "a"'), "is too large"),
            (custom(f'start: r0\n{chain}r2000: "a"'), "nested too deeply"),
            (custom(r"(a)\1", "regex"), "has a backreference"),
            (custom("a^b", "regex"), "no text matches"),
        ):
            reply = await server.send("/v1/responses", input="Hi", tools=[tool])
            path, _, reason = reply.json()["error"]["message"].partition(": ")
            assert (reply.status_code, path) == (400, "tools[0].format.definition")
            assert cause in reason


def test_a_regex_keeps_its_flags():
    assert grouped_regex("(?i)a|b") == "(?i:a|b)"


@pytest.mark.parametrize("family", ["plain", "qwen2.5", "qwen3-coder"])
async def test_a_model_cannot_leave_the_grammar(start, tmp_path, family):
    tool = custom('start: "Go" (LF "+" /[a-c"]{1,3}/)~1..2\n%import common.LF')
    given = {"tools": [tool], "tool_choice": "required", "parallel_tool_calls": False}
    async with recording(await Stage(start, tmp_path).runner(FAMILIES[family])) as server:
        for seed in range(3):
            reply = await server.send("/v1/responses", input="", seed=seed, temperature=1, **given)
            call = reply.json()["output"][-1]
            assert re.fullmatch(r'Go(\n\+[a-c"]{1,3}){1,2}', call["input"])
