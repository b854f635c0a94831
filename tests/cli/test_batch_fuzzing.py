"""Any input of `batch`, and any edit of its output, soon ends in rows or an `OptionError`."""

import io
import random
import time
from contextlib import suppress

import pytest

from llamarunner import OptionError
from llamarunner._cli.batch.inputs import open_input
from llamarunner._cli.batch.outputs import Output, _form_for
from llamarunner._cli.batch.rows import Template
from tests.support.damage import mutated

INPUTS = [
    ("in.csv", 'id,prompt,Price ($)\n1,"Hello, ""there""",2\n,"Two\nlines",\n3,Zürich,=4\n'),
    ("in.csv", 'Title;;\r\n;;\r\nerror;Prompt;\r\n1;a;\r\n";";b;\r\n'),
    ("in.tsv", "prompt\na, b\nc\n"),
    ("in.jsonl", '{"id": 1, "prompt": "a", "error": [1e9]}\n"b"\n{"messages": [], "x": {}}\n'),
]
TEMPLATES = [None, None, "{prompt} {Price ($)}", '{"a": 1} {id}']
PIECES = [each.encode() for each in '",;\t|\n\r\x1f\ufeff\u2028[{\\9 '] + [b"prompt", b"error,"]
PIECES += [b'""', b"\xff\xfe", b"\\ud800", b"input_"]
REPLIES = ["ok", "", 'a "b"\r\n', '","']


class Results(io.BytesIO):
    name = "results"


def results_of(source, form, rng):
    output = Output(form, file := Results())
    for row in source.rows():
        result = {"response": rng.choice(REPLIES), "finish_reason": "eos", "error": row.fault}
        output.add(source.carried(row) | result)
    return file.getvalue()


def resumed(source, form, data):
    output = Output(form, file := Results(data))
    output.resume(file, source)
    return output.rows, file.getvalue()


def read_and_resume(path, template, rng):
    """Gives the seconds that it took."""
    start = time.thread_time()
    with suppress(OptionError), open_input(str(path), Template(template)) as source:
        form = _form_for(rng.choice([path.name, "out.jsonl"]), source)
        whole = results_of(source, form, rng)
        try:
            assert resumed(source, form, whole) == (source.count, whole)
            assert whole.startswith(resumed(source, form, whole[: rng.randrange(len(whole))])[1])
        except OptionError as error:
            pytest.fail(f"it refuses its own output: {error}")
        resumed(source, form, mutated(rng, whole, PIECES))
    return time.thread_time() - start


@pytest.mark.parametrize("count", [300, pytest.param(25_000, marks=pytest.mark.heavy)])
def test_damaged_files(tmp_path, count):
    for seed in range(count):
        rng = random.Random(seed)
        name, text = rng.choice(INPUTS)
        data = text.encode(rng.choice(["utf-8"] * 9 + ["utf-16"]))
        (tmp_path / name).write_bytes(mutated(rng, data, PIECES))
        try:
            assert read_and_resume(tmp_path / name, rng.choice(TEMPLATES), rng) < 2
        except (Exception, pytest.fail.Exception) as error:
            pytest.fail(f"seed {seed}: {error!r:.300}")


@pytest.mark.parametrize(
    "titles", [range(50_000), ["\u0301\u0316" * 100_000]], ids=["many", "long"]
)
def test_a_vast_header_is_read_quickly(tmp_path, titles):
    header = ",".join(map(str, titles))
    (tmp_path / "in.csv").write_text(f"prompt,{header}\na{',' * len(titles)}\n")
    start = time.thread_time()
    with open_input(str(tmp_path / "in.csv"), Template(None)) as source:
        assert [row.prompt for row in source.rows()] == ["a"]
    assert time.thread_time() - start < 2


@pytest.mark.parametrize(("name", "text"), INPUTS, ids=range(len(INPUTS)))
def test_a_deleted_character_costs_no_row_but_the_last(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with open_input(str(tmp_path / name), Template(None)) as source:
        form = _form_for(name, source)
        for seed in range(8):
            whole = results_of(source, form, random.Random(seed))
            for at in range(len(whole)):
                with suppress(OptionError):
                    rows, _ = resumed(source, form, whole[:at] + whole[at + 1 :])
                    assert rows >= source.count - 1, (seed, at)
