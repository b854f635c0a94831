"""Turns a Lark grammar into a pattern, which is what the core can enforce in a tool's argument.

Lark's own loader opens any file that a grammar imports, lacks OpenAI's `{m,n}`, and may take
exponential time. So Lark only parses the text here, and the rules are inlined below.
"""

import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from lark import Lark, Token, Tree, UnexpectedInput

from ...._loop.preparation import foresee, spend
from ...._options.schemas.regex import LONGEST_PATTERN, read_pattern

_LONGEST_GRAMMAR = 100_000
_UNITS_TO_SET_UP = 100_000
_UNITS_PER_WORD = 40
_SYNTAX = r"""
start: (_statement? _BREAK)* _statement?
_statement: definition | ignore | common | renamed
definition: _MARK? RULE ("." _PRIORITY)? ":" choice | TERMINAL ":" choice
ignore: "%ignore" choice
common: _IMPORT ("." TERMINAL | "(" TERMINAL ("," TERMINAL)* ")")
renamed: _IMPORT "." TERMINAL "->" TERMINAL
choice: sequence (_OR sequence)*
sequence: (_item | repeat)* _alias?
repeat: _item COUNT
_item: RULE | TERMINAL | STRING | REGEX | range | maybe | "(" choice ")"
range: STRING ".." STRING
maybe: "[" choice "]"
_alias: _ALIAS

RULE: /_*[a-z](\w|-(?!>))*/
TERMINAL: /_*[A-Z](\w|-(?!>))*/
STRING: /"(\\.|[^"\\\n])*"i?/
REGEX: /\/(\\.|[^\/\\\n])+\/[imsu]*/
COUNT: /[?*+]|~ *[0-9]+( *\.\. *[0-9]+)?|\{ *([0-9]+ *(, *[0-9]* *)?|, *[0-9]+ *)\}/
_ALIAS: /->[ \t]*\w+/
_MARK: /!\??|\?!?/
_PRIORITY: /[+-]?[0-9]+/
_IMPORT: /%import[ \t]+common\b/
_OR.2: /(\n(\s|(\/\/|#)[^\n]*\n)*)?\|/
_BREAK: /\n(\s|(\/\/|#)[^\n]*\n)*/
%ignore /[ \t\r]+|(\/\/|#)[^\n]*|\\ *\r?\n/
"""
# Lark defines these with lazy repeats.
_COMMON_AMENDED = r"""
ESCAPED_STRING: /"([^"\\\n]|\\.)*"/
C_COMMENT: /\/\*([^*]|\*+[^*\/])*\*+\//
"""
_CODE = re.compile(
    r'\\(?:([\\"nrtf])|x(#{2})|u(#{4})|U((?:000#|0010)#{4}))'.replace("#", "[0-9a-fA-F]")
)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f"}
_ESCAPED = {ord(each): f"\\{each}" for each in r"\.^$*+?{}[]()|"}
_ESCAPED |= {ord(control): f"\\{letter}" for letter, control in _CONTROLS.items()}
_ESCAPE = re.compile(r"\\(?:[pPu]\{\w*\}|.)", re.S)
_SET = re.compile(r"\[\^?(\]?[^\]]*)\]")
_FLAGS = re.compile(r"(?:\(\?([imsu]+)\))?(.*)", re.S)


class _Part(NamedTuple):
    """Groups are added only where needed, as patterns are limited in length and depth."""

    text: str
    form: str  # item, sequence or choice

    def within(self, *forms: str) -> str:
        return self.text if self.form in forms else f"({self.text})"


def _joined(form: str, parts: Iterable[_Part]) -> _Part:
    listed, length = [], 0
    for part in parts:
        spend(_UNITS_PER_WORD // 4)
        listed.append(part)
        if (length := length + len(part.text)) > LONGEST_PATTERN:
            raise ValueError(f"is too large: over {LONGEST_PATTERN} characters as one pattern")
    if len(listed) == 1:
        return listed[0]
    if form == "choice":
        return _Part("|".join(part.text for part in listed), form)
    return _Part("".join(part.within("item", "sequence") for part in listed), form)


def _repeated(part: _Part, count: str) -> _Part:
    if count.startswith("~"):
        count = f"{{{count[1:].replace('..', ',')}}}"
    return _Part(part.within("item") + count.replace(" ", ""), "sequence")


def _unquoted(string: str) -> str:
    def character(found: re.Match[str]) -> str:
        code = found[found.lastindex or 0]
        return _CONTROLS.get(code, code) if found[1] else chr(int(code, 16))

    return _CODE.sub(character, string.removesuffix("i")[1:-1])


def _string(string: str) -> _Part:
    text = _unquoted(string)
    if string.endswith("i"):
        return _Part(f"(?i:{text.translate(_ESCAPED)})", "item")
    return _Part(text.translate(_ESCAPED), "item" if len(text) == 1 else "sequence")


def _range(*strings: str) -> _Part:
    first, last = map(_unquoted, strings)
    if len(first) != 1 or len(last) != 1:
        raise ValueError("has a range whose ends are not single characters")
    return _Part(f"[{re.escape(first)}-{re.escape(last)}]", "item")


def grouped_regex(text: str, flags: str = "") -> str:
    """One of Rust's regexes, as a group of a pattern. Raises `ValueError` with the reason."""
    spend(2 * len(text))
    read_pattern(text)
    for members in _SET.findall(_ESCAPE.sub("_", text)):
        if re.search(r"\[|&&|--|~~", members):
            raise ValueError("has a set with [, &&, -- or ~~ inside; escape or spell them out")
    own, rest = _FLAGS.findall(text)[0]
    return f"(?{flags}{own}:{rest})" if flags or own else f"({rest})"


def _regex(literal: str) -> _Part:
    text, _, flags = literal[1:].rpartition("/")
    try:
        grouped = grouped_regex(text, flags)
        if re.search(r"[*+?}]\?", _SET.sub("_", _ESCAPE.sub("_", text))):
            raise ValueError("has a lazy repeat, which cannot be enforced")
    except ValueError as error:
        raise ValueError(f"{literal[:80]} {error}") from None
    return _Part(grouped, "item")


class _Grammar:
    def __init__(self, text: str) -> None:
        self._bodies: dict[str, Any] = {}
        self._imported: dict[str, str] = {}
        self._parts: dict[str, _Part | None] = {}  # None while it is being made
        self._ignored: list[Any] = []
        for statement in _parse(text).children:
            if statement.data == "ignore":
                self._ignored += statement.children
            elif statement.data == "common":
                self._imported |= {name: name for name in statement.children}
            elif statement.data == "renamed":
                self._imported[statement.children[1]] = statement.children[0]
            elif (name := statement.children[0]) in self._bodies:
                raise ValueError(f"defines {name[:80]} twice")
            else:
                self._bodies[name] = statement.children[1]
        ignored = _joined("choice", (self._part(each, in_rule=False) for each in self._ignored))
        self._gap = [_repeated(ignored, "*")] if self._ignored else []

    def named(self, name: str) -> _Part:
        if name not in self._parts:
            self._parts[name] = None
            if name in self._bodies:
                self._parts[name] = self._definition(name)
            elif name in self._imported:
                self._parts[name] = _common(self._imported[name])
            else:
                raise ValueError(f"does not define {name[:80]}")
        if (part := self._parts[name]) is None:
            raise ValueError(f"nests {name[:80]} within itself, which cannot be enforced")
        return part

    def _definition(self, name: str) -> _Part:
        """A rule as a pattern. Left or right recursion becomes repetition."""
        in_rule = name.lstrip("_")[0].islower()
        before, cores, after = [], [], []
        for sequence in self._bodies[name].children:
            if (items := sequence.children)[:1] == [name]:
                after.append(items[1:])
            elif items[-1:] == [name]:
                before.append(items[:-1])
            else:
                cores.append(items)
        if not cores:
            raise ValueError(f"has no way to end {name[:80]}")

        def any_of(options: list[list[Any]]) -> _Part:
            sequences = (Tree("sequence", items) for items in options)
            return _joined("choice", (self._part(each, in_rule=in_rule) for each in sequences))

        parts = [_repeated(any_of(before), "*")] if before else []
        parts += [any_of(cores)]
        parts += [_repeated(any_of(after), "*")] if after else []
        return _joined("sequence", parts)

    def _part(self, node: Any, *, in_rule: bool) -> _Part:
        kind = node.type if isinstance(node, Token) else node.data
        if kind == "RULE":
            if not in_rule:
                raise ValueError(f"uses the rule {node[:80]} where only terminals may be")
            return self.named(node)
        if kind in ("choice", "sequence"):
            return _joined(kind, (self._part(each, in_rule=in_rule) for each in node.children))
        if kind in ("repeat", "maybe"):
            count = node.children[1] if kind == "repeat" else "?"
            return _repeated(self._part(node.children[0], in_rule=in_rule), count)
        if kind == "range":
            terminal = _range(*node.children)
        else:
            terminal = {"TERMINAL": self.named, "STRING": _string, "REGEX": _regex}[kind](node)
        return _joined("sequence", [terminal, *(self._gap if in_rule else ())])


@cache
def _parser() -> Lark:
    foresee(_UNITS_TO_SET_UP)
    return Lark(_SYNTAX, parser="lalr")


def _parse(text: str) -> Any:
    parser: Any = _parser().parse_interactive(text)
    try:
        for _ in parser.iter_parse():
            spend(_UNITS_PER_WORD)
        return parser.feed_eof()
    except UnexpectedInput as error:
        line = text.split("\n")[error.line - 1].strip()
        raise ValueError(
            f"line {error.line} is not in the part of Lark that can be enforced: {line[:80]}"
        ) from None


@cache
def _common(name: str) -> _Part:
    foresee(_UNITS_TO_SET_UP)
    if f"\n{name}:" in _COMMON_AMENDED:
        return _Grammar(_COMMON_AMENDED).named(name)
    return _Grammar((files("lark") / "grammars" / "common.lark").read_text("utf-8")).named(name)


def grouped_grammar(text: str) -> str:
    """The grammar as a group of a pattern. Raises `ValueError` with the reason."""
    if len(text) > _LONGEST_GRAMMAR:
        raise ValueError(f"is longer than {_LONGEST_GRAMMAR:,} characters")
    spend(len(text) // 4)
    try:
        return _Grammar(f"{text}\n").named("start").within("item")
    except RecursionError:
        raise ValueError("is nested too deeply") from None
