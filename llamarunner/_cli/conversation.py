"""A chat's messages, and the part of them that fits the context."""

import json
from bisect import bisect_left
from typing import Any

from .. import sync
from .._files import write_atomically
from .reply import Reply
from .terminal import note, write


class Conversation:
    def __init__(self, runner: sync.LlamaRunner, options: Any, messages: list[Any]) -> None:
        self._runner = runner
        self._options = options
        self._n_ctx = runner.info().context.nCtx
        self._messages = messages
        self._opening = 1 if messages and messages[0]["role"] == "system" else 0
        self._first_sent = self._opening

    def awaits_reply(self) -> bool:
        return bool(self._messages) and self._messages[-1]["role"] == "user"

    def say(self, text: str) -> None:
        self._messages.append({"role": "user", "content": text})
        self.answer()

    def answer(self) -> None:
        """Ctrl-C keeps what was said so far. A question that got no reply at all is taken back."""
        reply, first_sent = Reply(), self._first_sent
        try:
            self._make_room()
            messages = self._sent(self._first_sent)
            reply.read(self._runner.createChatStream(self._options | {"messages": messages}))
        finally:
            if reply.last is None:
                self._messages.pop()
                self._first_sent = first_sent
            else:
                reasoning = {"reasoning": reply.reasoning} if reply.reasoning else {}
                self._messages.append({"role": "assistant", "content": reply.content, **reasoning})
            reply.end_line()
        reply.warn_if_cut()
        write("\n")

    def undo(self) -> bool:
        turns = self._turns(self._opening)
        if turns:
            del self._messages[turns[-1] :]
            self._first_sent = self._opening
        return bool(turns)

    def clear(self) -> None:
        del self._messages[self._opening :]
        self._first_sent = self._opening

    def save(self, path: str) -> None:
        text = json.dumps(self._messages, indent=2, ensure_ascii=False) + "\n"
        write_atomically(path, text.encode(errors="replace"))

    def _turns(self, start: int) -> list[int]:
        places = range(start, len(self._messages))
        return [at for at in places if self._messages[at]["role"] == "user"]

    def _sent(self, first: int) -> list[Any]:
        return self._messages[: self._opening] + self._messages[first:]

    def _share_of_context(self, first: int) -> float:
        prompt = self._runner.formatChat({"messages": self._sent(first)})
        return len(self._runner.tokenize(prompt)) / self._n_ctx

    def _make_room(self) -> None:
        """Frees more than one reply needs, because each cut has the whole prompt read again."""
        turns = self._turns(self._first_sent + 1)
        if not turns or self._share_of_context(self._first_sent) <= 0.75:
            return
        fits = bisect_left(turns, True, key=lambda at: self._share_of_context(at) <= 0.5)
        self._first_sent = turns[min(fits, len(turns) - 1)]
        hidden = self._first_sent - self._opening
        note(f"(the context is full, so the model no longer sees the first {hidden} messages)")
