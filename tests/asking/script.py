"""A logits processor that makes a tiny model give one reply after another."""

import json

from tests.support.tiny_models import EOS, FIRST_BYTE


def calls(*made):
    """In the format of a template that has none of its own."""
    objects = [{"name": name, "arguments": arguments} for name, arguments in made]
    return f"<tool_call>{json.dumps(objects)}</tool_call>"


class Script:
    """A reply is text or tokens. Grammars still apply, and the last reply repeats."""

    def __init__(self, *replies):
        self._replies = [
            [FIRST_BYTE + byte for byte in each.encode()] if isinstance(each, str) else each
            for each in replies
        ]
        self.prompts = []
        self._seen = None

    def __call__(self, tokens, logits):
        if tokens[:-1].tolist() != self._seen:
            self.prompts.append(tokens.tolist())
        self._seen = tokens.tolist()
        reply = self._replies[min(len(self.prompts), len(self._replies)) - 1]
        logits[[*reply, EOS][min(len(tokens) - len(self.prompts[-1]), len(reply))]] += 1000
        return logits


def roles(chat):
    return " ".join(message["role"] for message in chat.messages)


def results(chat):
    return [message["content"] for message in chat.messages if message["role"] == "tool"]
