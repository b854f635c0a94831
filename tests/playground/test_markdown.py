"""The tree that the page draws a reply from."""

import random

import pytest

from llamarunner import OptionError
from llamarunner.server._playground.markdown import MAX_CHARACTERS, parsed
from tests.server.process import message_of

DOCUMENT = """\
# A 😀 title #

Some *stress*, **more**, ~~less~~, `a * b`, \\*stars\\* &amp; a [link](https://a.example/b)b.
A second line\r
1. 1
2. two
   - inner

2. loose

> quoted
> on

```python
python
\tx = 1
```

| a | a |
|--:|:-:|
| `c` | d |

---
    indented
"""


def _leaves(trees):
    for tree in trees:
        yield from _leaves(tree["children"]) if "tag" in tree else [tree]


def _branches(trees):
    for tree in trees:
        if "tag" in tree:
            yield tree
            yield from _branches(tree["children"])


def _text(trees):
    return "".join(leaf["text"] for leaf in _leaves(trees))


def _units(text):
    return text.encode("utf-16-le")


def _shifted(trees, by):
    return [
        tree | {"children": _shifted(tree["children"], by)}
        if "tag" in tree
        else tree | ({"at": tree["at"] + by} if "at" in tree else {})
        for tree in trees
    ]


def _assert_is_aligned(source):
    end = 0
    for leaf in _leaves(parsed(source)["blocks"]):
        if "at" in leaf:
            assert 2 * leaf["at"] >= end, source
            end = 2 * leaf["at"] + len(_units(leaf["text"]))
            assert _units(source)[2 * leaf["at"] : end] == _units(leaf["text"]), source


def _assert_streams_as_it_parses(source):
    done, rest = [], 0
    for length in range(1, len(source) + 1):
        tail = _units(source[:length])[2 * rest :].decode("utf-16-le")
        answer = parsed(tail)
        blocks = _shifted(answer["blocks"], rest)
        assert done + blocks == parsed(source[:length])["blocks"], source[:length]
        done, rest = done + blocks[: answer["settled"]], rest + answer["rest"]
    return rest


def test_the_tree():
    blocks = parsed(DOCUMENT)["blocks"]
    tags = "h1 p ol blockquote pre table hr pre"
    assert " ".join(block["tag"] for block in blocks) == tags
    assert _text(blocks[1:2]) == "Some stress, more, less, a * b, *stars* & a linkb.\nA second line"
    assert _text(blocks[4:5]) == "python\n\tx = 1"
    cells = [each.get("align") for each in _branches(blocks) if each["tag"] == "th"]
    assert cells == ["right", "center"]
    assert parsed("7. a")["blocks"][0]["start"] == 7


def test_every_text_has_its_own_place_in_the_source():
    _assert_is_aligned(DOCUMENT)
    assert all("at" in leaf for leaf in _leaves(parsed(DOCUMENT)["blocks"]))
    # Each also stands earlier, in markup.
    for source in ("1. 1", "[a](https://b)b", "```a\na", "| a | a |\n|-|-|"[:9], "> \\> >"):
        *_, last = _leaves(parsed(source)["blocks"])
        assert last["at"] + len(last["text"]) == len(source), source


def test_parsing_only_the_tail_changes_nothing():
    assert _assert_streams_as_it_parses(DOCUMENT) > len(DOCUMENT) - 60


def test_random_markup():
    parts = [
        *"ab \n\n\n*_`|>#-[]\\\t\r\0😀",
        "1. ",
        "- ",
        "```",
        "-|-",
        "](https://a)",
        "&lt;",
        "==",
        *("\\(", "\\)", "\n\\[\n", "\\]", "$", "\n$$\n"),
    ]
    choose = random.Random(1)
    for number in range(400):
        source = "".join(choose.choices(parts, k=40))
        _assert_is_aligned(source)
        if number < 40:
            _assert_streams_as_it_parses(source)


@pytest.mark.parametrize(
    "source",
    [
        r"The area is \( \pi r^2 \), or \[ \{a\} * b_1 * c_2 \\ d \].",
        r"Still being written: \( a * b * \,",
        r"$a * b * \{c\}$ and $$ a_{1} + _b_ $$",
        "\\[\na\n=\n- b * c *\n\\]",
        "$$\n+ a \\\\\n# b\n$$",
    ],
)
def test_formulas_stay_as_they_were_written(source):
    blocks = parsed(source)["blocks"]
    assert ([each["tag"] for each in _branches(blocks)], _text(blocks)) == (["p"], source)
    assert all("at" in leaf for leaf in _leaves(blocks))


def test_what_only_looks_like_a_formula():
    blocks = parsed("From $5 to **about** $10, or `$x`. So:\n\\[\na\n\\]\n- *b*")["blocks"]
    assert [each["tag"] for each in _branches(blocks)] == [
        "p",
        "strong",
        "code",
        "p",
        "ul",
        "li",
        "em",
    ]


def test_html_is_text_and_only_plain_links_are_links():
    html = '<script>alert(1)</script>\n<img src=x onerror="alert(1)"> <!-- c -->'
    assert [each["tag"] for each in _branches(parsed(html)["blocks"])] == ["p"]
    assert _text(parsed(html)["blocks"]) == html
    links = "[a](javascript:x) [b](/props) [c](data:text/html,x) <ftp://d> [e](mailto:e@a.example)"
    blocks = parsed(f"{links} ![f](HTTPS://a.example/f.png)\n\n[g]: https://a.example")["blocks"]
    found = [(each["tag"], each.get("href")) for each in _branches(blocks) if each["tag"] != "p"]
    assert found == [("a", "mailto:e@a.example"), ("a", "HTTPS://a.example/f.png")]
    assert _text(blocks).endswith("[g]: https://a.example")


@pytest.mark.parametrize("source", [">" * 60 + "a", "- " * 60 + "a", "*" * 500 + "a" + "*" * 500])
def test_deep_nesting_is_refused_and_not_cut(source):
    with pytest.raises(OptionError, match="nested more than"):
        parsed(source)


async def test_the_route_is_bounded(start, connect):
    playground = await connect(await start())
    assert await playground.call("markdown", text="*a*") == parsed("*a*")
    too_long = await playground.post("markdown", text="a" * (MAX_CHARACTERS + 1))
    assert "the limit is 262,144" in message_of(too_long, 400)
