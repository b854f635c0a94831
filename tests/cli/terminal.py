"""The command line as a process, on pipes or on a terminal."""

import os
import select
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from tests.support.platforms import IS_WINDOWS

# A session's leader takes the first terminal that it opens, and only then does Ctrl-C reach it.
_ON_TERMINAL = (
    "import os, runpy; os.close(os.open(os.ttyname(0), os.O_RDWR));"
    "runpy.run_module('llamarunner', run_name='__main__')"
)


@contextmanager
def process(*arguments, launcher=("-m", "llamarunner"), **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, *launcher, *map(str, arguments)]
    with subprocess.Popen(command, **pipes | options) as child:
        try:
            yield child
        finally:
            child.kill()


class Terminal:
    def __init__(self, descriptor, child):
        self._descriptor, self._child, self._unread = descriptor, child, b""

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def _read(self, deadline):
        ready = select.select([self._descriptor], [], [], max(0, deadline - time.monotonic()))[0]
        assert ready, self._unread[-2000:]
        with suppress(OSError):  # how Linux says that the other side has closed
            more = os.read(self._descriptor, 65536)
            self._unread += more
            return bool(more)
        return False

    def expect(self, text):
        """Waits for the text, and returns what came before it."""
        deadline = time.monotonic() + 60
        while text.encode() not in self._unread:
            assert self._read(deadline), self._unread[-2000:]
        before, _, self._unread = self._unread.partition(text.encode())
        return before

    def finish(self):
        """The exit status, and the rest of the output."""
        deadline = time.monotonic() + 60
        while self._read(deadline):
            pass
        return self._child.wait(60), self._unread


@contextmanager
def terminal(*arguments, **variables):
    if IS_WINDOWS:
        pytest.skip("Windows has no pseudo-terminals")
    ours, theirs = os.openpty()
    known = {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "PYTHONIOENCODING": "utf-8"}
    options = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    options |= {"env": os.environ | known | variables, "start_new_session": True}
    with process(*arguments, launcher=("-c", _ON_TERMINAL), **options) as child:
        os.close(theirs)
        try:
            yield Terminal(ours, child)
        finally:
            os.close(ours)
