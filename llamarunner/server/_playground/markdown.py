"""Parses a reply's Markdown into a tree of plain data, which the page turns into elements.

An element is `{"tag", "children"}`, and may have `href`, `start` or `align`. A leaf is `{"text"}`,
with `at` if the source has exactly that text at that offset. The page tints tokens by it.
"""

from functools import partial
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from ..._errors import refusal
from ..._loop.preparation import run_on_thread, spend
from ..._options.rules import Text
from .._http.exchange import Exchange
from .._requests.request import Json
from .formulas import keep_formulas
from .source_map import InlineSource, Source

MAX_CHARACTERS = 2**18
MAX_DEPTH = 40

_SCHEMES = ("http://", "https://", "mailto:")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(_SCHEMES)


def _report_work(*_: Any) -> bool:
    """A rule that never matches, so that a long parse can pause and be cancelled."""
    spend(20)
    return False


def _link_with_its_end(state: StateInline, silent: bool) -> bool:
    if (matched := rules_inline.link(state, silent)) and not silent:
        state.tokens[-1].meta["end"] = state.pos
    return matched


def _make_parser() -> MarkdownIt:
    # The parser silently drops what is nested past its own limit, so ours has to come first.
    parser = _Parser("commonmark", {"html": False, "maxNesting": MAX_DEPTH + 4})
    parser.enable(["table", "strikethrough"])
    # Without `image`, a picture is a link. Without `reference`, no block changes an earlier one.
    # `text_join` would merge escapes into the text around them, which then matches no source.
    parser.disable(["image", "reference", "text_join"])
    parser.block.ruler.before("table", "work", _report_work, {"alt": ["paragraph"]})
    parser.inline.ruler.before("text", "work", _report_work)
    keep_formulas(parser)
    parser.inline.ruler.at("link", _link_with_its_end)
    return parser


_PARSER = _make_parser()


class _Tree:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.blocks: list[Json] = []
        self._open = [self.blocks]

    def _start(self, tag: str, **attributes: object) -> None:
        if len(self._open) > MAX_DEPTH:
            raise refusal("text", f"is nested more than {MAX_DEPTH} deep")
        children: list[Json] = []
        self._open[-1].append({"tag": tag, **attributes, "children": children})
        self._open.append(children)

    def _leaf(self, text: str, at: int | None) -> None:
        if text:
            self._open[-1].append({"text": text} | ({} if at is None else {"at": at}))

    def _nest(self, token: Token) -> None:
        if token.nesting < 0:
            self._open.pop()
            return
        attributes: Json = {
            key: token.attrs[key] for key in ("href", "start") if key in token.attrs
        }
        if style := token.attrs.get("style"):
            attributes["align"] = str(style).removeprefix("text-align:")
        self._start(token.tag, **attributes)

    def _code(self, token: Token, first_line: int) -> None:
        self._start("pre")
        for index, line in enumerate(token.content.removesuffix("\n").split("\n")):
            spend(5)
            if index:
                self._leaf("\n", self._source.end_of_line(first_line + index - 1))
            self._leaf(line, self._source.find_last(first_line + index, line))
        self._open.pop()

    def _inline(self, tokens: list[Token], source: InlineSource) -> None:
        for token in tokens:
            spend(5)
            if token.nesting:
                self._nest(token)
                source.skip_to(token.meta.get("end", 0))
            elif token.type in ("softbreak", "hardbreak"):
                self._leaf("\n", source.take("\n"))
            elif token.type == "code_inline":
                self._start("code")
                self._leaf(token.content, source.take(token.content))
                self._open.pop()
            elif token.type == "text_special":
                self._leaf(token.content, source.take_escape(token.markup, token.content))
            else:
                self._leaf(token.content, source.take(token.content))

    def add(self, token: Token, is_in_cell: bool) -> None:
        spend(5)
        line = token.map[0] if token.map else 0
        if token.type == "inline":
            source = self._source.inline(token.content, line, is_cell=is_in_cell)
            self._inline(token.children or [], source)
        elif token.type in ("fence", "code_block"):
            self._code(token, line + (token.type == "fence"))
        elif token.type == "hr":
            self._open[-1].append({"tag": "hr", "children": []})
        elif not token.hidden:  # as the paragraphs of a tight list are
            self._nest(token)


def parsed(text: str) -> Json:
    """No more text can change the first `settled` blocks. The others start at the offset `rest`."""
    source = Source(text)
    tree = _Tree(source)
    settled = rest = 0
    previous = ""
    for token in _PARSER.parse(text):
        # What a block is, and so where the one before ends, can depend on its first two lines.
        if token.level == 0 and token.map and token.map[0] + 2 < source.line_count:
            settled, rest = len(tree.blocks), source.start_of_line(token.map[0])
        tree.add(token, previous in ("th_open", "td_open"))
        previous = token.type
    return {"blocks": tree.blocks, "settled": settled, "rest": rest}


async def parse_markdown(exchange: Exchange) -> object:
    text = exchange.body.require("text", Text(0, MAX_CHARACTERS))
    return await run_on_thread(partial(parsed, text))
