"""Reading the protocol, without a model."""

import json
import random

import pytest

from llamarunner._jsonl.lines import Line, LineReader
from llamarunner._jsonl.requests import Cancellation, Refusal, Request, parse

TEXT = '{"prompt": "🦙 歪\u2028naïve"}\n\n  \n{"id": 7.0, "prompt": "b"}'


def read(data, step, **options):
    reader = LineReader(**options)
    parts = [data[at : at + step] for at in range(0, len(data), step)]
    return [line for part in (*parts, b"") for line in reader.feed(part)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_every_way_of_saving_reads_the_same(encoding, mark):
    expected = [Request(None, 1, {"prompt": "🦙 歪\u2028naïve"}), Request(7, 4, {"prompt": "b"})]
    for newline in ("\n", "\r\n", "\r"):
        for ending in ("", newline):
            data = (mark + TEXT.replace("\n", newline) + ending).encode(encoding)
            for step in (1, 3, 1000):
                assert [parse(line) for line in read(data, step)] == expected


def test_a_line_is_given_as_soon_as_it_is_whole():
    assert LineReader().feed(b"{}\n") == [Line(1, "{}")]
    assert LineReader().feed(b"{}\r\n") == [Line(1, "{}")]


def test_long_line_is_reported_once_before_it_ends():
    reader = LineReader(limit=10)
    assert reader.feed(b"0123456789\n" + b"x" * 11) == [Line(1, "0123456789"), Line(2, None)]
    assert reader.feed(b"x" * 1000) == []
    assert reader.feed(b"x\nnext\n") == [Line(3, "next")]


@pytest.mark.parametrize(
    ("data", "code", "message"),
    [
        (b'{"prompt": "a"', "invalid-json", "column 15"),
        (b'{"prompt": "caf\xe9"}', "invalid-json", "column 16 is not UTF-8"),
        (b'{"n": 1, "n": 2}', "invalid-json", "'n' is given twice"),
        (b"[" * 200_000, "invalid-json", "nested too deeply"),
        (b'"hello"', "invalid-request", "expected an object"),
        (b'{"id": true}', "invalid-request", "id: "),
        (b'{"id": 1e30}', "invalid-request", "id: "),
        (b'{"cancel": []}', "invalid-request", "cancel"),
        (b'{"version": 2}', "unsupported-version", "only 1"),
    ],
    ids=range(9),
)
def test_refusals(data, code, message):
    (refusal,) = map(parse, read(data, 2**16))
    assert refusal.code == code
    assert message in refusal.message


def test_fuzzed_input_never_raises_and_never_depends_on_how_it_is_cut():
    chance = random.Random(0)
    valid = json.dumps({"id": 1, "cancel": "a", "prompt": ["\ud800", 1.5e300]}).encode()
    pieces = [valid, b'{"cancel":1}', b"{}", b"\n", b"\n", b"\r", b"\0", b"\xff\xfe", b"\xfe\xff"]
    kinds = set()
    for _ in range(3000):
        data = bytearray(b"".join(chance.choices(pieces, k=chance.randrange(8))))
        for _ in range(chance.randrange(3) if data else 0):
            data[chance.randrange(len(data))] = chance.randrange(256)
        lines = read(bytes(data), chance.randint(1, 9), limit=80)
        assert lines == read(bytes(data), 1000, limit=80)
        kinds |= {type(parse(line)) for line in lines}
    assert kinds == {Request, Cancellation, Refusal}
