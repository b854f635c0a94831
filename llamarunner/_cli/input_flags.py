"""The flags that say what the model reads."""

import sys
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from .._asking.prompts import picture_file, with_pictures, with_system
from .._errors import OptionError
from .._fields.input_files import read_messages, read_prose
from .._host.pipes import has_unread_input
from .._options import validate
from .generation_flags import refuse_several
from .terminal import report


def _flag(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Input")


def _has_unread_input() -> bool:
    try:
        return has_unread_input(sys.stdin.fileno())
    except (AttributeError, OSError, ValueError):  # there is no stdin
        return False


def read_input(path: str | None) -> str:
    """The file's text, or else what is piped in."""
    if path is None and (sys.stdin is None or sys.stdin.isatty()):
        raise OptionError("no prompt: give -p TEXT or -f FILE, or pipe one in")
    return read_prose("-" if path is None else path)


@dataclass
class ConversationFlags:
    system_prompt: Annotated[
        str | None,
        _flag(
            "The system message. It replaces one in the --messages file.",
            "--system-prompt",
            "-sys",
            metavar="TEXT",
        ),
    ] = None
    messages: Annotated[
        str | None,
        _flag(
            "A JSON file with a conversation to continue: a list of objects with `role` and "
            "`content`.",
            metavar="FILE",
        ),
    ] = None

    image: Annotated[
        list[str] | None,
        _flag(
            "A picture to send with the prompt; in `chat`, with your first message. Repeatable.",
            metavar="FILE",
        ),
    ] = None

    def pictures(self) -> list[bytes]:
        return [picture_file(path, "--image") for path in self.image or ()]

    def conversation(self) -> list[dict[str, Any]]:
        messages = [] if self.messages is None else read_messages(self.messages)
        return with_system(messages, self.system_prompt)


@dataclass
class InputFlags(ConversationFlags):
    prompt: Annotated[
        str | None,
        _flag(
            "The prompt. Without -p, -f or --messages, it is read from stdin.",
            "--prompt",
            "-p",
            metavar="TEXT",
        ),
    ] = None
    file: Annotated[
        str | None,
        _flag("A file that holds the prompt; - is stdin.", "--file", "-f", metavar="FILE"),
    ] = None
    raw: Annotated[
        bool,
        _flag(
            "Continue the prompt as plain text, instead of answering it as a chat message.", "--raw"
        ),
    ] = False

    def read(self) -> Any:
        """The `prompt` of a generation stream, or the `messages` of a chat stream."""
        refuse_several({"--prompt": self.prompt, "--file": self.file})
        refuse_several({"--raw": self.raw, "--messages": self.messages})
        refuse_several({"--raw": self.raw, "--system-prompt": self.system_prompt})
        refuse_several({"--raw": self.raw, "--image": self.image})
        prompt = self.prompt
        if self.file is not None or (prompt is None and self.messages is None):
            prompt = read_input(self.file)
        turn = [] if prompt is None else [{"role": "user", "content": prompt}]
        messages = self.conversation() + turn
        if _has_unread_input():
            report("warning", "stdin is ignored, as a flag gives the prompt; read it with -f -")
        if self.raw:
            return {"prompt": prompt}
        if messages:
            messages[-1] = with_pictures(messages[-1], self.pictures())
        return validate("createChatStream", {"messages": messages})
