"""Files as people save them. Those in samples/ stand for users' files: never change them."""

import json
from pathlib import Path

import pytest

from llamarunner import OptionError
from llamarunner._cli.input_flags import ConversationFlags
from llamarunner._fields import input_files as files
from tests.support.platforms import posix_only

SAMPLES = Path(__file__).with_name("samples")
STACK = [
    {
        "type": "logit-bias",
        "logitBias": [{"token": 2, "bias": "-inf"}, {"token": 100, "bias": 1.5}],
    },
    {"type": "penalties", "penaltyLastN": 32, "penaltyRepeat": 1.1},
    {"type": "top-k", "topK": 40},
    {"type": "temperature", "temp": 2.5},
    {"type": "dist", "seed": 7},
]
MESSAGES = [{"role": "system", "content": "Be 歪."}, {"role": "user", "content": "a\r\nb"}]
WAYS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank-lines": lambda text: f"\n \n{text}\n\t\n".encode(),
    "no-final-newline": lambda text: text.rstrip("\n").encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-16-unmarked": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
}


@pytest.fixture
def saved(tmp_path):
    def saved(data, name="file"):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return str(tmp_path / name)

    return saved


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_every_file_reads_as_a_clean_one(saved, way):
    assert files.read_prose(saved(way("  naïve 🦙\n\nend \n"))) == "  naïve 🦙\n\nend "
    for name in ("stack.json", "stack.toml"):
        text = (SAMPLES / name).read_text().replace("40", "40.0")
        assert files.read_samplers(saved(way(text), name)) == STACK
        assert files.read_samplers(saved(way(text))) == STACK
    for text in (
        json.dumps(MESSAGES, indent=1, ensure_ascii=False),
        json.dumps({"messages": MESSAGES}),
        "\n\n".join(map(json.dumps, MESSAGES)),
    ):
        assert files.read_messages(saved(way(text + "\n"))) == MESSAGES


@pytest.mark.parametrize("name", ["stack.json", "stack.toml"])
def test_a_sampler_file_gives_the_librarys_output(run, library, name):
    flags = ("-p", "hello", "--raw", "--samplers", SAMPLES / name)
    assert run(*flags).ok() == library("hello", samplers=STACK) != run(*flags, "-s", 8).ok()


def test_an_empty_stack_is_greedy(run, library, saved):
    path = saved('{"samplers": []}')
    assert run("-p", "hello", "--raw", "--samplers", path).ok() == library("hello")


def test_a_message_file_is_answered_or_continued(run, library, saved):
    turns = [tuple(message.values()) for message in MESSAGES]
    flags = ("--messages", saved(json.dumps(MESSAGES)), "--temp", 0)
    assert run(*flags).ok() == library(turns)
    expected = library([("system", "No."), turns[1], ("user", "more")])
    assert run(*flags, "-sys", "No.", "-p", "more").ok() == expected


@pytest.mark.parametrize(
    ("read", "data", "cause"),
    [
        (files.read_prose, "one\r\ncafé".encode("cp1252"), "line 2: not valid UTF-8; save the"),
        (files.read_prose, "one\ntwo".encode("utf-16")[:-1], "line 2: .*UTF-16"),
        (files.read_prose, "a\nb\ud800c".encode("utf-16", "surrogatepass"), "line 2: .*UTF-16"),
        (files.read_prose, b"GGUF\3\0\0\0", "line 1: has a NUL"),
        (files.read_prose, b"\xef\xbb\xbf \r\n", "is empty"),
        (
            files.read_samplers,
            '[\n{"type": "dist"\n"seed": 1}]',
            "line 3, column 1: not valid JSON",
        ),
        (files.read_samplers, "[[samplers]]\ntype = dist", "not valid TOML.*line 2"),
        (files.read_samplers, '[{"type": "top-k", "topk": 1}]', r"\[0\].topk: .*did you mean topK"),
        (files.read_samplers, '[{"type": "top-k", "topK": 1.5}]', "expected an integer"),
        (files.read_samplers, '[{"type": "top-k", "topK": 1, "topK": 2}]', "'topK' is given twice"),
        (files.read_samplers, '[{"type": "top-p", "topP": NaN}]', "finite"),
        (files.read_samplers, '[[sampler]]\ntype = "dist"', "did you mean samplers"),
        (files.read_samplers, "[] []", "2 JSON values"),
        (files.read_samplers, "", "samplers: is required"),
        (files.read_messages, '{"role": "user"}\n\n{"role" "user"}', "line 3"),
        (files.read_messages, '[{"content": "a"}]', r"messages\[0\].role: is required"),
        (files.read_messages, '[{"role": "user"}]', r"messages\[0\].content: is required"),
        (files.read_samplers, '[{"type": "dist"}, {"type": "xtc"}]', "xtc comes after dist"),
        (files.read_json, "[1,\n]", "comma"),
        (files.read_json, "// why\n[]", "no comments"),
        (files.read_json, "```json\n[]\n```", "at '```json'"),
        (files.read_json, '{"a": ', "at the end"),
        (files.read_json, "[" * 200_000, "nested too deeply"),
        (files.read_json, "1" * 5000, "digits"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_anything_else_gets_its_place_and_cause(saved, read, data, cause):
    with pytest.raises(OptionError, match=rf"[/\\]file.*{cause}"):
        read(saved(data))


@posix_only("/dev/zero")
def test_an_endless_file_is_refused():
    with pytest.raises(OptionError, match="64 MiB"):
        files.read_prose("/dev/zero")


@pytest.mark.parametrize("role", ["system", "developer"])
def test_the_system_flag_replaces_the_opening_as_in_ask(saved, role):
    user = {"role": "user", "content": "Hi"}
    path = saved(json.dumps([{"role": role, "content": "Old"}, user]))
    messages = ConversationFlags("New", str(path)).conversation()
    assert messages == [{"role": "system", "content": "New"}, user]
