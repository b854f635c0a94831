"""Shows a stream as it arrives."""

import sys

from .. import sync
from ..types import LlamaChatResponse
from .terminal import is_terminal, report, write, write_text


class Reply:
    """Keeps what has arrived, so that an interrupted reply is not lost."""

    def __init__(self) -> None:
        self.content = ""
        self.reasoning = ""
        self.last: LlamaChatResponse | None = None
        self._shown = "\n"

    def read(self, stream: sync.GenerationStream, *, show: bool = True) -> None:
        with stream:
            for chunk in stream:
                if chunk.phase == "generation":
                    if show:
                        self._show(chunk)
                    self.content += chunk.piece
                    self.reasoning += chunk.reasoning
                    self.last = chunk

    def _show(self, chunk: LlamaChatResponse) -> None:
        # A program that reads the output wants the answer alone.
        if chunk.reasoning and is_terminal(sys.stdout):
            self._shown = chunk.reasoning
            write_text(chunk.reasoning, dim=True)
        if chunk.piece:
            if not self.content:
                self.end_line()
            self._shown = chunk.piece
            write_text(chunk.piece)

    def end_line(self) -> None:
        if not self._shown.endswith("\n"):
            self._shown = "\n"
            write("\n")

    def warn_if_cut(self) -> None:
        if self.last and self.last.finishReason == "context":
            report("warning", "the reply was cut short by a full context; raise --ctx-size")
