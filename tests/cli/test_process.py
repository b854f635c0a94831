"""What only a real process shows: signals, pipes and terminals."""

import json
import os
import socket
import subprocess
import time

import pytest

from tests.cli.terminal import process, terminal
from tests.support.platforms import SANDBOX_FLAG, posix_only
from tests.support.running import spelling
from tests.support.signals import INTERRUPTED, interrupt
from tests.support.tiny_models import FIRST_BYTE, VOCAB_SIZE, write_llama

HOSTILE = "\x1b]0;title\x07[red]é🦙\x9b2J\r\b"
ENDLESS = ("-c", 60_000, "-np", 1, "--ignore-eos", "--temp", 0)
READY = "\x1b[?2004h"  # the line editor turns on bracketed paste


@pytest.fixture
def model(tiny):
    return ("-m", tiny, "-t", 1)


def saying(text):
    grammar = spelling([FIRST_BYTE + byte for byte in text.encode()])["grammar"]
    return ("-p", "hello", "--raw", "--grammar", grammar)


def test_a_pipe_gets_the_exact_text_as_utf8_and_a_warning_is_one_line(model):
    flags = (*saying(HOSTILE), "--samplers", "-")
    with process("run", *model, *flags, env=os.environ | {"PYTHONIOENCODING": "ascii"}) as child:
        out, err = child.communicate(b'[{"type": "dist", "topK": 1}]')
    assert (child.returncode, out) == (0, f"{HOSTILE}\n".encode())
    assert err == b"llamarunner: warning: samplers[0].topK: a dist stage does not read this key\n"


@pytest.mark.parametrize(("encoding", "letters"), [("utf-8", "é🦙"), ("latin-1", "é?")])
def test_a_terminal_shows_escapes_instead_of_obeying_them(model, encoding, letters):
    with terminal("run", *model, *saying(HOSTILE), PYTHONIOENCODING=encoding) as screen:
        expected = rf"\x1b]0;title\x07[red]{letters}\x9b2J\x08" + "\r\n"
        assert screen.finish() == (0, expected.encode(encoding))


def test_reasoning_is_dim_on_a_terminal_and_apart_for_programs(cli, tmp_path):
    template = (
        "{% for m in messages %}<|im_start|>{{ m.role + '\\n' }}"
        "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}"
        "{{ m.content }}<|im_end|>{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>{{ 'assistant\\n' }}<think>{% endif %}"
    )
    tags = ("</think>", "<think>")
    model = write_llama(tmp_path / "m.gguf", chat_template=template, extra_user_tokens=tags)
    flags = ["run", "-m", model, "-t", 1, "-p", "hi", "-n", 3, "--presence-penalty", 900]
    # Each token is penalized once it is used, which leaves the next on top.
    for rank, token in enumerate([FIRST_BYTE + ord("Z"), VOCAB_SIZE, FIRST_BYTE + ord("Y")]):
        flags += ["-l", f"{token}+{300 - 100 * rank}"]
    assert cli(*flags).ok() == "Y\n"
    result = json.loads(cli(*flags, "--json").ok())
    assert (result["reasoning"], result["response"]) == ("Z", "Y")
    with terminal(*flags, NO_COLOR="") as screen:
        assert screen.finish() == (0, b"\x1b[2mZ\x1b[0m\r\nY\r\n")


def test_samplers_on_a_narrow_ascii_terminal(model):
    with terminal(
        "samplers", *model, *saying("é"), PYTHONIOENCODING="ascii", COLUMNS="50"
    ) as screen:
        status, shown = screen.finish()
    assert (status, b"100.00%" in shown, b"####" in shown, shown.isascii()) == (0, True, True, True)


def test_a_terminal_is_not_read_for_a_missing_prompt(model):
    with terminal("run", *model) as screen:
        status, shown = screen.finish()
    assert (status, b"no prompt" in shown) == (2, True)


@pytest.mark.parametrize("how", ["interrupt", "close"])
def test_a_run_ends_quietly(model, how):
    with process("run", *model, "-p", "hello", *ENDLESS, stdin=subprocess.DEVNULL) as child:
        assert child.stdout.read(1)
        if how == "interrupt":
            interrupt(child)
        else:
            child.stdout.close()
        assert child.wait(60) == (INTERRUPTED if how == "interrupt" else 141)
        assert child.stderr.read() == b""


def test_verbose_logs_the_engine_to_stderr(model, library):
    with process("run", *model, "-p", "hello", "--raw", "-n", 12, "--temp", 0, "-v") as child:
        out, err = child.communicate()
    assert (out.decode(), b"tiny-llama" in err) == (library("hello"), True)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_an_error(model):
    with open("/dev/full", "wb") as full, process("run", *model, "-p", "a", stdout=full) as child:
        assert child.communicate()[1] == b"llamarunner: error: stdout: No space left on device\n"
    assert child.returncode == 1


@pytest.mark.slow
def test_ctrl_c_stops_the_quantizer_and_leaves_nothing(smol, tmp_path):
    flags = ("Q4_K_M", "--allow-requantize", "-t", 1)
    with process("quantize", smol, tmp_path / "out.gguf", *flags) as child:
        while not list(tmp_path.glob("*/*")) and child.poll() is None:
            time.sleep(0.01)
        interrupt(child)
        assert child.communicate() == (b"", b"")
    assert (child.returncode, list(tmp_path.iterdir())) == (INTERRUPTED, [])


def content(lines):
    *pieces, last = map(json.loads, lines)
    assert last["end"]
    return "".join(piece["content"] for piece in pieces) + "\n"


def test_flags_are_the_defaults_of_json_lines(model, library):
    with process("run", *model, "--jsonl", "-n", 12, "--temp", 0) as child:
        out, err = child.communicate(b'{"prompt": "hello"}\n')
    assert (child.returncode, content(out.splitlines()), err) == (0, library("hello"), b"")


@posix_only("Unix sockets in Python")
def test_a_socket_is_served_until_ctrl_c(model, library, tmp_path):
    flags = ("--socket", "s", "-n", 12, "--temp", 0)
    with (
        process("run", *model, *flags, cwd=tmp_path) as child,
        socket.socket(socket.AF_UNIX) as end,
    ):
        while end.connect_ex(str(tmp_path / "s")) and child.poll() is None:
            time.sleep(0.01)
        end.sendall(b'{"prompt": "hello"}\n')
        end.shutdown(socket.SHUT_WR)
        with end.makefile("rb") as lines:
            assert content(lines) == library("hello")
        interrupt(child)
        assert child.communicate() == (b"", b"")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("flags", [(), (SANDBOX_FLAG,)], ids=["in-process", "sandboxed"])
def test_chat_edits_lines_and_survives_ctrl_c_and_errors(model, library, tmp_path, flags):
    opening = library([("user", "hello")])[:8]
    with terminal("chat", *model, *ENDLESS, *flags) as screen:

        def enter(keys):
            screen.expect(READY)
            screen.type(keys)

        enter("abandoned\x03")
        enter("ellp\x7fo\x01h\r")  # backspace, then the start of the line
        screen.expect(opening)
        screen.type("\x03")
        screen.expect("(stopped)")
        enter("/undo\r")
        enter("hello\r")
        screen.expect(opening)
        screen.type("\x03")
        enter(f"/save {tmp_path}/missing/a.json\r")
        screen.expect("error: cannot write")
        enter(f"/save {tmp_path}/a.json\r")
        enter("\x04")
        assert screen.finish()[0] == 0
    question, answer = json.loads((tmp_path / "a.json").read_text())
    assert (question["content"], answer["content"][:7]) == ("hello", opening[:7])


def test_chat_recalls_lines_and_takes_a_paste_as_one_message(model, tmp_path):
    with terminal("chat", *model, "-n", 3, "-c", 256) as screen:
        for keys in ("\x1b[200~one\rtwo\x1b[201~\x1b\rthree\r", "x" * 300 + "\r", "naïve\r"):
            screen.expect(READY)
            screen.type(keys)
        screen.expect(READY)
        screen.expect(">")
        screen.type("\x1b[A")
        screen.expect("naïve")
        screen.type("\r")
        for keys in (f"/save {tmp_path}/a.json\r", "/exit\r"):
            screen.expect(READY)
            screen.type(keys)
        assert screen.finish()[0] == 0
    said = [message["content"] for message in json.loads((tmp_path / "a.json").read_text())]
    assert said[::2] == ["one\ntwo\nthree", "naïve", "naïve"]


def test_save_asks_before_it_replaces_anything(model, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    with terminal("chat", *model, "-sys", "S") as screen:
        for answer, told in (("", "(not saved)"), ("y", "(saved to"), (None, "(saved to")):
            assert (notes.read_text() == "mine") == (answer is not None)
            screen.expect(READY)
            screen.type(f"/save {notes}\r")
            if answer is not None:
                screen.expect("[y/N]")
                screen.type(f"{answer}\r")
            screen.expect(told)
    assert json.loads(notes.read_text()) == [{"role": "system", "content": "S"}]
