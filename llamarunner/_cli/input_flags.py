"""The flags that say what the model reads."""

import sys
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from .._errors import OptionError
from .._options import validate
from .files import read_messages, read_prose
from .generation_flags import refuse_several


def _flag(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Input")


@dataclass
class ConversationFlags:
    system_prompt: Annotated[
        str | None, _flag("The system message.", "--system-prompt", "-sys", metavar="TEXT")
    ] = None
    messages: Annotated[
        str | None, _flag("A conversation to go on with, in JSON.", metavar="FILE")
    ] = None

    def conversation(self) -> list[dict[str, Any]]:
        messages = [] if self.messages is None else read_messages(self.messages)
        if self.system_prompt is None:
            return messages
        if messages and messages[0]["role"] == "system":
            del messages[0]
        return [{"role": "system", "content": self.system_prompt}, *messages]


@dataclass
class InputFlags(ConversationFlags):
    prompt: Annotated[
        str | None, _flag("The prompt. Left out: stdin.", "--prompt", "-p", metavar="TEXT")
    ] = None
    file: Annotated[
        str | None, _flag("A file that holds the prompt.", "--file", "-f", metavar="FILE")
    ] = None
    raw: Annotated[bool, _flag("Continue the prompt, without the chat template.", "--raw")] = False

    def read(self) -> Any:
        """The `prompt` of a generation stream, or the `messages` of a chat stream."""
        refuse_several({"--prompt": self.prompt, "--file": self.file})
        refuse_several({"--raw": self.raw, "--messages": self.messages})
        refuse_several({"--raw": self.raw, "--system-prompt": self.system_prompt})
        prompt = self.prompt if self.file is None else read_prose(self.file)
        if prompt is None and self.messages is None:
            if sys.stdin is None or sys.stdin.isatty():
                raise OptionError("no prompt: give -p TEXT or -f FILE, or pipe one in")
            prompt = read_prose("-")
        if self.raw:
            return {"prompt": prompt}
        turn = [] if prompt is None else [{"role": "user", "content": prompt}]
        return validate("formatChat", {"messages": self.conversation() + turn})
