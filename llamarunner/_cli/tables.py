"""Rich's layout, through our own writing. Text is never read as markup."""

import sys

from rich.console import Console, RenderableType

from .terminal import is_terminal, write

_UNLIMITED = 1000


def width() -> int:
    return Console().width if is_terminal(sys.stdout) else _UNLIMITED


def show(*parts: RenderableType) -> None:
    console = Console(markup=False, emoji=False, highlight=False, width=width())
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    write("".join(line.rstrip(" ") + "\n" for line in captured.get().split("\n")[:-1]))
