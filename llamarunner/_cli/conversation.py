"""The messages of a chat in the terminal."""

import json
from pathlib import Path
from typing import Any

from .. import sync
from .._asking.prompts import plain_messages, with_pictures
from .._errors import OptionError
from .._fields.input_files import read_json
from .._host.files import write_atomically
from .reply import Reply
from .terminal import note, write


def saved_messages(path: Path) -> list[Any] | None:
    """The conversation in a file, or None if it holds something else."""
    try:
        saved = read_json(str(path))
    except OptionError:
        return None
    is_chat = isinstance(saved, list) and all(isinstance(m, dict) and "role" in m for m in saved)
    return saved if is_chat else None


class Conversation:
    def __init__(
        self, runner: sync.LlamaRunner, options: Any, messages: list[Any], pictures: list[bytes]
    ) -> None:
        """`pictures` go with the first question that gets a reply."""
        self._runner = runner
        self._options = {"dropOldTurns": True} | options
        self._messages = messages
        self._pictures = pictures
        self._opening = 1 if messages and messages[0]["role"] == "system" else 0
        self._dropped = 0

    def awaits_reply(self) -> bool:
        return bool(self._messages) and self._messages[-1]["role"] == "user"

    def say(self, text: str) -> None:
        self._messages.append({"role": "user", "content": text})
        self.answer()

    def answer(self) -> None:
        """Ctrl-C keeps what was said so far. A question that got no reply at all is taken back."""
        reply, question = Reply(), self._messages.pop()
        try:
            asked = plain_messages([with_pictures(question, self._pictures)], "messages")
            options = self._options | {"messages": self._messages + asked}
            reply.read(self._runner.createChatStream(options))
        finally:
            if reply.last:
                reasoning = {"reasoning": reply.reasoning} if reply.reasoning else {}
                said = {"role": "assistant", "content": reply.content, **reasoning}
                self._messages += [*asked, said]
                self._pictures = []
            reply.end_line()
        reply.warn_if_cut()
        dropped = (reply.last and reply.last.droppedMessages) or 0
        if dropped > self._dropped:
            note(f"(the context is full, so the model no longer sees the first {dropped} messages)")
        self._dropped = dropped
        write("\n")

    def undo(self) -> bool:
        turns = [at for at, message in enumerate(self._messages) if message["role"] == "user"]
        if turns:
            del self._messages[turns[-1] :]
        return bool(turns)

    def clear(self) -> None:
        del self._messages[self._opening :]

    def starts_with(self, messages: list[Any]) -> bool:
        return self._messages[: len(messages)] == messages

    def save(self, path: Path) -> None:
        text = json.dumps(self._messages, indent=2, ensure_ascii=False) + "\n"
        write_atomically(path, text.encode(errors="replace"))
