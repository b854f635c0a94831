import io
import sys
from typing import NamedTuple

import pytest

from llamarunner import sync
from llamarunner._cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def ok(self):
        assert (self.status, self.err) == (0, "")
        return self.out

    def error(self, status=2):
        assert (self.status, self.out) == (status, "")
        (line,) = self.err.splitlines()
        assert line.startswith("llamarunner: error: ")
        return line


@pytest.fixture
def cli(capfd, monkeypatch):
    """Runs the command line in this process."""

    def cli(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["llamarunner", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return Outcome(main(), *capfd.readouterr())

    return cli


@pytest.fixture
def run(cli, tiny):
    """`llamarunner run` on the tiny model. A later flag overrides an earlier one."""
    return lambda *flags, **more: cli("run", "-m", tiny, "-t", 1, "-n", 12, *flags, **more)


@pytest.fixture(scope="module")
def library(tiny):
    """What the library says to a prompt, or to a conversation, as the command line prints it."""
    with sync.load(tiny, {"context": {"nThreads": 1}}) as runner:

        def library(given, **options):
            options = {"maxGeneratedTokens": 12, "cachePrompt": False} | options
            if isinstance(given, str):
                return runner.createGenerationStream({"prompt": given} | options).text() + "\n"
            messages = [{"role": role, "content": content} for role, content in given]
            return runner.createChatStream({"messages": messages} | options).text() + "\n"

        yield library
