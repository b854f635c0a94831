"""Keeps TeX as the model wrote it. Markdown would take its `\\`, `*` and `_` for markup."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

# One that is still being written runs to the end of its paragraph. Dollars follow Pandoc's rule,
# which tells them from prices: no space just inside them, and no digit after.
_FORMULA = re.compile(
    r"\\\(.*?(?:\\\)|\Z)|\\\[.*?(?:\\\]|\Z)|\\[)\]]"
    r"|\$\$[^$`]+\$\$|\$(?!\s)[^$`\n]+(?<!\s)\$(?!\d)",
    re.DOTALL,
)
_DISPLAY_ENDS = {"\\[": "\\]", "$$": "$$"}


def _inline(state: StateInline, silent: bool) -> bool:
    if not (found := _FORMULA.match(state.src, state.pos, state.posMax)):
        return False
    for number, line in enumerate(() if silent else found[0].split("\n")):
        if number:
            state.push("softbreak", "br", 0)
        state.push("formula", "", 0).content = line
    state.pos = found.end()
    return True


def _display(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """A formula on lines of its own, which may look like a list or a heading's underline."""

    def text(line: int) -> str:
        return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].rstrip()

    if state.is_code_block(first) or not (closing := _DISPLAY_ENDS.get(text(first))):
        return False
    if silent:
        return True
    end = first + 1
    while end < limit and text(end) and state.sCount[end] >= state.blkIndent:
        end += 1
        if text(end - 1).endswith(closing):
            break
    state.push("paragraph_open", "p", 1).map = [first, end]
    inline = state.push("inline", "", 0)
    inline.map, inline.children = [first, end], []
    inline.content = "\n".join(map(text, range(first, end)))
    state.push("paragraph_close", "p", -1)
    state.line = end
    return True


def keep_formulas(parser: MarkdownIt) -> None:
    parser.inline.ruler.before("escape", "formula", _inline)
    parser.block.ruler.after("fence", "formula", _display, {"alt": ["paragraph"]})
