"""`llamarunner chat`."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from .._errors import LlamaError
from .._fields.input_files import read_text
from .conversation import Conversation, saved_messages
from .generation_flags import GenerationFlags
from .input_flags import ConversationFlags
from .model_flags import ModelFlags
from .run import require_template
from .terminal import is_terminal, note, one_line, report

# Not a path such as /usr/bin.
_COMMAND = re.compile(r"/[A-Za-z?]+")
_HELP = (
    "/clear      forget the conversation",
    "/undo       take back your last message and its reply",
    "/save FILE  save the conversation, to resume it with --messages FILE",
    "/exit       leave the chat (or press Ctrl-D)",
    "//TEXT      send /TEXT as a message instead of running it as a command",
    "Ctrl-C stops a reply, Alt-Enter adds a line, and Up and Ctrl-R recall what you typed.",
)


def _typed_lines() -> Iterator[str]:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.key_binding import KeyBindings
    from prompt_toolkit.output import create_output

    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    editor: PromptSession[str] = PromptSession(
        [("bold", "> ")], key_bindings=keys, output=create_output(always_prefer_tty=True)
    )
    note("Type /help for commands. Ctrl-D leaves.")
    while True:
        try:
            line = editor.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        yield line


def _agrees(question: str) -> bool:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.output import create_output

    editor: PromptSession[str] = PromptSession(output=create_output(always_prefer_tty=True))
    try:
        return editor.prompt(f"{one_line(question)} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _may_write(path: Path, conversation: Conversation) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return True
    saved = saved_messages(path)
    if is_terminal(sys.stdin):
        loses_nothing = saved is not None and conversation.starts_with(saved)
        return loses_nothing or _agrees(f"{path} holds something else. Replace it?")
    if saved is None:
        raise LlamaError(f"{path} exists, and is not a saved chat; remove it, or name another file")
    return True


def _save(name: str, conversation: Conversation) -> None:
    path = Path(os.path.expanduser(name)).absolute()
    try:
        if _may_write(path, conversation):
            conversation.save(path)
            note(f"(saved to {name})")
        else:
            note("(not saved)")
    except OSError as error:
        raise LlamaError(f"cannot write {name}: {error.strerror}") from error


def _obey(line: str, conversation: Conversation) -> None:
    command, _, argument = line.strip().partition(" ")
    if command.startswith("/") and _COMMAND.fullmatch(command[1:]):
        conversation.say(line.replace("/", "", 1))
    elif not _COMMAND.fullmatch(command):
        conversation.say(line)
    elif command == "/save" and argument:
        _save(argument.strip().strip("\"'"), conversation)
    elif line.strip() == "/clear":
        conversation.clear()
        note("(cleared)")
    elif line.strip() == "/undo":
        note("(taken back)" if conversation.undo() else "(nothing to take back)")
    else:
        if command not in ("/help", "/?"):
            report("error", f"{line.strip()[:40]} is not a command, and was not sent")
        for text in _HELP:
            note(text)


@contextmanager
def _carrying_on() -> Iterator[None]:
    """Neither Ctrl-C nor an error should cost a person the conversation."""
    try:
        yield
    except KeyboardInterrupt:
        note("(stopped)")
    except LlamaError as error:
        report("error", error)


def chat(given: ConversationFlags, model: ModelFlags, flags: GenerationFlags) -> None:
    """Chat with a model in the terminal.

    Type /help in the chat to list its commands. If stdin is a pipe, each line is one message.
    """
    generation, messages, pictures = flags.read(), given.conversation(), given.pictures()
    is_typed = is_terminal(sys.stdin)
    with model.load_blocking(generation.adapters) as runner:
        require_template(runner)
        conversation = Conversation(runner, generation.options(runner), messages, pictures)
        guard = _carrying_on if is_typed else nullcontext
        if conversation.awaits_reply():
            with guard():
                conversation.answer()
        for line in _typed_lines() if is_typed else read_text("-").split("\n"):
            if line.strip() in ("/exit", "/quit"):
                return
            if line.strip():
                with guard():
                    _obey(line, conversation)
