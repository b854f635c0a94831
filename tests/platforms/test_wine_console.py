"""The command line in a Windows console, which Wine makes out of a terminal of ours.

These run on Linux, after `make test-windows` has installed the wheel.
"""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.cli.terminal import Terminal
from tests.support.running import SMOL

WINDOWS = Path(__file__).parents[2] / "build" / "windows"
DRIVE = min(WINDOWS.glob("drive-*"), default=None)
pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(not DRIVE, reason="needs what `make test-windows` sets up"),
]


@contextmanager
def console(*arguments):
    ours, theirs = os.openpty()
    wine = [Path(__file__).with_name("wine.sh"), WINDOWS / "wine", DRIVE]
    command = [shutil.which("setsid"), "--ctty", *wine, r"D:\python\Scripts\llamarunner.exe"]
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([*command, *arguments, "-m", SMOL, "-t", "1"], **ends) as child:
        os.close(theirs)
        try:
            yield Terminal(ours, child)
        finally:
            child.kill()
            os.close(ours)


def test_it_shows_any_script():
    with console("run", "-p", "Hi", "--grammar", 'root ::= "Ž" "模型" "é"') as screen:
        status, shown = screen.finish()
    assert (status, all(letter in shown.decode() for letter in "Ž模型é")) == (0, True)


def test_chat_takes_any_script_and_survives_ctrl_c():
    endless = ("--grammar", 'root ::= "@"+', "--ignore-eos")
    with console("chat", *endless, "--isolate") as screen:
        screen.expect(">")
        screen.type("I am Željko.\r")
        screen.expect("@")
        screen.type("\x03")
        screen.expect("(stopped)")
        screen.type("/save saved.json\r")
        screen.expect("(saved to")
        screen.type("/exit\r")
        assert screen.finish()[0] == 0
    saved = DRIVE / "work" / "saved.json"
    assert "Željko" in saved.read_text("utf-8")
    saved.unlink()
