"""Models that say a given text in each turn of a conversation."""

import re

from llamarunner import sync
from tests.chat.scripted import Family, _write
from tests.support import tiny_models

PLAIN = Family()


class Script:
    """`model` is silent until `say` gives it a reply for prompts of some length."""

    def __init__(self, folder, family=PLAIN):
        self._folder = folder
        self._family = family
        self._wishes = {}
        self._write()

    def _write(self):
        path = self._folder / f"script-{len(self._wishes)}.gguf"
        self.model = _write(path, self._family, self._wishes)

    def say(self, prompt_length, text):
        markers = (*tiny_models.CONTROL_TOKENS, *self._family.control, *self._family.user)
        tokens = []
        with sync.load(self.model, {"context": {"nThreads": 1}}) as runner:
            for index, part in enumerate(re.split(f"({'|'.join(map(re.escape, markers))})", text)):
                spelled = [tiny_models.FIRST_BYTE + byte for byte in part.encode()]
                tokens += runner.tokenize(part) if index % 2 else spelled
        self._wishes.update(enumerate(tokens, prompt_length - 1))
        self._write()
        return self.model
