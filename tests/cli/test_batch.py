"""`llamarunner batch`."""

import csv
import io
import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from llamarunner import LlamaRunner, WorkerCrashedError
from llamarunner._asking.reply import failed
from llamarunner._cli.batch.outputs import Output
from llamarunner._cli.model_flags import ModelFlags
from tests.cli.terminal import process, terminal
from tests.sandbox.workers import kill_worker
from tests.support.platforms import (
    IS_WINDOWS,
    KILLED,
    SANDBOX_FLAG,
    is_private,
    let_anyone_write,
    not_on_wine,
    symlink,
)
from tests.support.running import spelling
from tests.support.signals import INTERRUPTED, interrupt
from tests.support.tiny_models import FIRST_BYTE

SAMPLES = Path(__file__).with_name("samples")
CLEAN = 'id,prompt\n1,"Hello, there"\n2,"Two\nlines"\n3,Zürich\n'
PROMPTS = ["Hello, there", "Two\nlines", "Zürich"]
GREEDY = ("-t", 1, "-n", 12, "--temp", 0)


@pytest.fixture
def batch(cli, tiny, tmp_path):
    def batch(name, data, *flags):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return cli("batch", tmp_path / name, "-m", tiny, *GREEDY, *flags)

    return batch


@pytest.fixture
def answer(cli, tiny):
    return lambda *flags: json.loads(cli("run", "-m", tiny, *GREEDY, "--json", *flags).ok())[
        "response"
    ]


def lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def saying(text):
    return ("-n", 99, "--grammar", spelling([FIRST_BYTE + b for b in text.encode()])["grammar"])


def test_json_lines_keep_their_fields_and_bad_rows_their_place(batch, answer):
    chat = [{"role": "user", "content": "b"}]
    rows = [{"id": 1, "prompt": "a", "error": "old"}, {"messages": chat}, "c", {"id": 4}, [1]]
    text = "\n".join([*map(json.dumps, rows), "", "{oops", json.dumps("x" * 9000)])
    outcome = batch("in.jsonl", text, "-sys", "S", "-c", 512)
    assert (outcome.status, "4 of 7 rows failed" in outcome.err) == (1, True)
    first, *rest = lines(outcome.out)
    ended = {"response": answer("-p", "a", "-sys", "S"), "finish_reason": "length", "error": None}
    assert first == {"id": 1, "prompt": "a", "input_error": "old"} | ended
    assert [row["response"] for row in rest[:2]] == [answer("-p", p, "-sys", "S") for p in "bc"]
    starts = [
        "line 4: has no prompt",
        "line 5: expected one",
        "line 7: not a line",
        "line 8: prompt",
    ]
    assert [row["error"][: len(each)] for row, each in zip(rest[2:], starts, strict=True)] == starts


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
        'sep=;\nid;prompt\n1;Hello, there\n2;"Two\nlines"\n3;Zürich',
        'id\tprompt\n1\tHello, there\n2\t"Two\nlines"\n3\tZürich\n'.encode("utf-16"),
        'Title; May;;\n;;\nid;prompt;\n\n1;Hello, there;\n;;\n2;"Two\nlines";\n3;Zürich;\n;;\n',
        'id, prompt \r1, "Hello, there"\r2, "Two\rlines"\r3, Zürich\r',
    ],
)
def test_a_table_is_the_same_however_it_was_saved(batch, answer, tmp_path, saved):
    batch("in.csv", saved, "-o", tmp_path / "out.jsonl").ok()
    ended = {"finish_reason": "length", "error": None}
    assert lines((tmp_path / "out.jsonl").read_text()) == [
        {"id": str(n), "prompt": each, "response": answer("-p", each)} | ended
        for n, each in enumerate(PROMPTS, 1)
    ]


def test_a_template_fills_in_columns_and_one_column_keeps_its_commas(batch, answer):
    out = batch("in.csv", "First Name;Town\n{town};Ely\n", "-p", '{"a": {first name}} {Town}').ok()
    [row] = csv.DictReader(io.StringIO(out), delimiter=";")
    assert row["response"].lstrip("'") == answer("-p", '{"a": {town}} Ely')
    [row] = csv.DictReader(io.StringIO(batch("in.csv", "prompt\na, b; c\n").ok()))
    assert row["prompt"] == "a, b; c"


@pytest.mark.parametrize("name", ["What went wrong?", "Price ($)", "Q1: why", "#", "Café\n(net)"])
def test_any_columns_name_is_filled_in(batch, answer, tmp_path, name):
    typed = name.replace("\n", " ").replace("é", "e\u0301").replace("$", "\uff04")
    flags = ("-p", f'{{{typed}}} {{"a": 1}} {{x, y}}')
    batch("in.csv", f'id,"{name}"\n1,Late\n', *flags, "-o", tmp_path / "out.jsonl").ok()
    [row] = lines((tmp_path / "out.jsonl").read_text())
    assert (row[name], row["response"]) == ("Late", answer("-p", 'Late {"a": 1} {x, y}'))
    lacking, keyed = lines(
        batch("in.jsonl", '{"id": 1}\n' + json.dumps({name: "Late"}), *flags).out
    )
    assert (lacking["error"], keyed["response"]) == (f"line 1: has no {typed}", row["response"])


def test_a_misspelt_name_is_not_sent(batch):
    outcome = batch("in.csv", "id,What went wrong?\n1,a\n", "-p", "{id} {What went wrng?}")
    assert "did you mean 'what went wrong?'" in outcome.error()


def test_a_header_with_a_line_break_adds_no_row(batch):
    outcome = batch("in.csv", 'prompt,"Notes\nor, say, remarks"\na,b\n,c\n')
    rows = list(csv.DictReader(io.StringIO(outcome.out)))
    assert [(row["Notes\nor, say, remarks"], row["error"]) for row in rows] == [
        ("b", ""),
        ("c", "line 4: its prompt is empty"),
    ]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_an_output_can_be_the_next_input(batch, answer, tmp_path, name):
    table = "prompt,Response,INPUT_response\na,b,c\n"
    batch("in.csv", table, "-o", tmp_path / name, *saying("said")).ok()
    batch(name, (tmp_path / name).read_bytes(), "-p", "{response}", "-o", tmp_path / "2.jsonl").ok()
    [row] = lines((tmp_path / "2.jsonl").read_text())
    assert [*row.values()][:4] == ["a", "b", "c", "said"]
    assert row["response"] == answer("-p", "said")


def test_a_row_with_a_stray_delimiter_is_not_cut(batch):
    outcome = batch("in.csv", "id,prompt\n1,Hello, there\n2,fine\n3,\n4\n")
    errors = [row["error"] for row in csv.DictReader(io.StringIO(outcome.out))]
    assert errors == [
        "line 2: has 3 cells, and the header 2",
        "",
        "line 4: its prompt is empty",
        "line 5: has 1 cells, and the header 2",
    ]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("in.csv", CLEAN.encode("cp1252"), "line 5: not valid UTF-8; save the file as UTF-8"),
        ("in.csv", "id,question\n1,a\n", "no column 'prompt', only 'id, question'"),
        ("in.csv", 'prompt\nfine\n"open\nmore\n', "line 3: not valid CSV"),
        ("in.csv", "prompt,Prompt\na,b\n", "two columns are named 'prompt'"),
        ("in.csv", "id,kind,text\n1,prompt,a\n2,reply,b\n", "could be line 2, which has"),
        ("in.csv", "Prompt\n\nid,prompt\n1,a\n", "names, or line 3"),
        ("in.csv", "prompt\n\n", "has no rows"),
        ("in.xlsx", b"PK\3\4\x14\0\6\0", "is not text"),
        ("in.json", '[\n {\n  "prompt": "a"\n }\n]', "is a JSON list; give one row a line"),
        ("in.jsonl", '{"text": "a"}', "line 1: has no prompt"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(batch, name, data, message):
    assert message in batch(name, data).error()


@pytest.mark.parametrize(
    ("said", "cell"),
    [("=1+1", "'=1+1"), (" @A1", "' @A1"), ("-2+3", "'-2+3"), ("\tx", "'\tx"), ("-2.5", "-2.5")],
)
def test_output_stays_text_in_a_spreadsheet(batch, tmp_path, said, cell):
    batch("in.csv", "prompt\n=B2\n", "-o", tmp_path / "out.csv", *saying(said)).ok()
    data = (tmp_path / "out.csv").read_bytes()
    header = '\ufeff"prompt","response","finish_reason","error"\r\n'
    assert data.decode() == header + f'"\'=B2","{cell}","eos",""\r\n'


def test_a_schema_that_is_cut_short_is_an_error(batch):
    schema = json.dumps({"type": "string", "minLength": 99})
    [row] = lines(batch("in.jsonl", '"a"', "-j", schema).out)
    assert "cut short by max_tokens" in row["error"]


def test_an_openai_batch_file(batch, answer):
    from openai.types.chat import ChatCompletion

    def request(name, url, **body):
        return json.dumps({"custom_id": name, "method": "POST", "url": url, "body": body})

    asked = {"model": "any", "messages": [{"role": "user", "content": "a"}], "max_tokens": 5}
    rows = [request("chat", "/v1/chat/completions", **asked), "{"]
    rows += [request("vector", "/v1/embeddings", input="a"), request("other", "/slots/0")]
    rows += [request("bad", "/v1/chat/completions", **asked, top_p=7)]
    outcome = batch("in.jsonl", "\n".join(rows))
    chat, broken, vector, other, bad = results = lines(outcome.out)
    assert [each["custom_id"] for each in results] == ["chat", None, "vector", "other", "bad"]
    said = ChatCompletion.model_validate(chat["response"]["body"]).choices[0].message.content
    assert (said, chat["error"], outcome.status) == (answer("-p", "a", "-n", 5), None, 1)
    assert len(vector["response"]["body"]["data"][0]["embedding"]) == 128
    assert (broken["response"], other["response"], bad["response"]["status_code"]) == (
        None,
        None,
        400,
    )
    assert "line 5: top_p" in bad["error"]["message"]


def numbered(kind, count):
    """The name and text of a file whose rows are named r0, r1 and so on."""
    names = [f"r{n}" for n in range(count)]
    if kind == "table":
        return "in.csv", "\n".join(["prompt", *names])
    request = {"url": "/v1/completions"}
    rows = [request | {"custom_id": each, "body": {"prompt": each}} for each in names]
    return "in.jsonl", "\n".join(map(json.dumps, rows))


@pytest.fixture
def after_each_row(monkeypatch):
    def after_each_row(action):
        add = Output.add
        monkeypatch.setattr(Output, "add", lambda self, row: (add(self, row), action(self.rows)))

    return after_each_row


@pytest.fixture
def runners(monkeypatch):
    """Those that the command line has loaded."""
    runners, load = [], ModelFlags.load

    async def recording(*arguments):
        runners.append(await load(*arguments))
        return runners[-1]

    monkeypatch.setattr(ModelFlags, "load", recording)
    return runners


@pytest.mark.parametrize("kind", ["table", pytest.param("requests", marks=pytest.mark.slow)])
def test_killed_workers_cost_no_row(batch, tmp_path, after_each_row, runners, kind):
    def kill(done):
        if done % 20 == 0 and done <= 140:
            kill_worker(runners[-1])

    after_each_row(kill)
    flags = (SANDBOX_FLAG, "-np", 1, "-n", 2, "-o", tmp_path / "out.jsonl")
    assert batch(*numbered(kind, 170), *flags).status == 0
    rows = lines((tmp_path / "out.jsonl").read_text())
    assert [row.get("custom_id") or row["prompt"] for row in rows] == [f"r{n}" for n in range(170)]
    assert (len(runners) > 1, [row for row in rows if row["error"]]) == (True, [])


@pytest.mark.parametrize(("deadly", "written"), [({"r2"}, 6), ({"r2", "r3"}, 3)])
def test_only_a_row_that_kills_its_workers_fails(batch, tmp_path, monkeypatch, deadly, written):
    """Each crash takes the rows before it too, as it does those that run at the same time."""

    async def ask_each(self, prompts, **keywords):
        prompts = list(prompts)
        crashed = failed(WorkerCrashedError("the worker died"))
        fine = SimpleNamespace(error=None, finish_reason="eos", text="fine")
        for _ in prompts:
            yield crashed if deadly.intersection(prompts) else fine

    monkeypatch.setattr(LlamaRunner, "ask_each", ask_each)
    outcome = batch(*numbered("table", 6), "-o", tmp_path / "out.jsonl")
    errors = [row["error"] for row in lines((tmp_path / "out.jsonl").read_text())]
    assert errors == [None, None, "line 4: the worker died", None, None, None][:written]
    is_resumable = (tmp_path / "out.jsonl.progress").exists()
    assert (outcome.status, is_resumable) == (1, written < 6)
    assert ("stopped before row 4" in outcome.err) == is_resumable


@pytest.mark.parametrize(
    ("kind", "name"), [("table", "out.csv"), ("table", "out.jsonl"), ("requests", "out.jsonl")]
)
def test_an_edited_output_is_refused_or_mended(batch, tmp_path, monkeypatch, kind, name):
    output, progress = tmp_path / name, tmp_path / f"{name}.progress"
    flags = (*numbered(kind, 6), "-o", output, *saying("ok"))
    with monkeypatch.context() as patched:
        patched.setattr(Path, "unlink", lambda *_, **__: None)
        batch(*flags).ok()
    assert all(map(is_private, (output, progress)))
    whole, unfinished = output.read_bytes().splitlines(keepends=True), progress.read_bytes()
    *head, a, b, c, d, e, _ = whole
    for edited in (
        [*head, a, d, e],
        [*head, b, a],
        [*head, a, a],
        [*whole, a],
        [*head, a, b[:-5] + b"\n", c, d],
        [*head, a, b.replace(b'ok"', b"ok"), c, d],
        [*head, a, b.rstrip(), c],
        [b, c],
        [b"mine"],
    ):
        output.write_bytes(b"".join(edited))
        assert "was edited" in batch(*flags).error()
        assert output.read_bytes() == b"".join(edited)
    for end in (b[:-9] + b"\n", b[:5] + b"\n", b"\n", b"\0" * 9):
        output.write_bytes(b"".join([*head, a, end]))
        progress.write_bytes(unfinished)
        output.chmod(0o644)  # as earlier releases left it
        assert (batch(*flags).status, is_private(output)) == (0, True)
        assert re.findall(r'(?:^|custom_id": |{"prompt": )"r(\d)', output.read_text(), re.M) == [
            *"012345"
        ]


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(Path.unlink, marks=not_on_wine("removes an open file only later")),
        lambda path: path.write_text(""),
    ],
)
def test_an_output_that_is_changed_midway_is_no_success(batch, tmp_path, after_each_row, change):
    output = tmp_path / "out.jsonl"
    after_each_row(lambda done: done == 2 and change(output))
    assert "was changed or moved" in batch("in.csv", CLEAN, "-o", output).error(1)
    assert (tmp_path / "out.jsonl.progress").exists()


def test_files_that_were_there_are_left(batch, cli, tmp_path):
    (tmp_path / "a.csv.progress").write_text("mine")
    assert "another kind" in batch("in.csv", CLEAN, "-o", tmp_path / "a.csv").error(1)
    (tmp_path / "b.csv").touch()
    cli("batch", tmp_path / "in.csv", "-m", "./none.gguf", "-o", tmp_path / "b.csv").error(1)
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", "a.csv.progress", "b.csv"}
    assert (tmp_path / "a.csv.progress").read_text() == "mine"


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_it_goes_on_from_any_byte(batch, tmp_path, name, monkeypatch):
    output, progress = tmp_path / name, tmp_path / f"{name}.progress"
    flags = ("in.csv", CLEAN + "4,\n", "-o", output, *saying('a "b"\r\n,é'))
    with monkeypatch.context() as patched:
        patched.setattr(Path, "unlink", lambda *_, **__: None)
        assert batch(*flags).status == 1
    whole, unfinished = output.read_bytes(), progress.read_bytes()
    for size in [*range(0, len(whole), 23), len(whole) - 1, len(whole)]:
        output.write_bytes(whole[:size])
        progress.write_bytes(unfinished)
        assert "1 of 4 rows failed" in batch(*flags).err
        assert (output.read_bytes(), progress.exists()) == (whole, False)


def test_other_results_are_never_written_over(batch, cli, tmp_path):
    output = tmp_path / "out.csv"
    output.write_text("mine")
    let_anyone_write(output)
    assert "is not an unfinished batch" in batch("in.csv", CLEAN, "-o", output).error()
    (tmp_path / "out.csv.progress").write_bytes((SAMPLES / "version-1.progress").read_bytes())
    assert "another model, prompt or flags" in batch("in.csv", CLEAN, "-o", output).error()
    assert "other rows" in batch("in.csv", CLEAN + "4,a\n", "-o", output).error()
    assert (output.read_text(), is_private(output)) == ("mine", False)
    assert (
        cli("batch", tmp_path / "in.csv", "-m", "./none.gguf", "-o", tmp_path / "new.csv").status
        == 1
    )
    assert not list(tmp_path.glob("new*"))


def test_a_progress_file_of_version_1_is_read(cli, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    symlink(Path("m.gguf"), tiny)
    Path("in.csv").write_text(CLEAN)
    first = {"id": "1", "prompt": PROMPTS[0], "response": "kept", "finish_reason": "eos"}
    Path("out.jsonl").write_text(json.dumps(first | {"error": None}) + '\n{"id"')
    Path("out.jsonl.progress").write_bytes((SAMPLES / "version-1.progress").read_bytes())
    assert cli("batch", "in.csv", "-m", "m.gguf", "-n", 2, "-o", "out.jsonl").status == 0
    rows = lines(Path("out.jsonl").read_text())
    assert ([row["id"] for row in rows], rows[0]["response"]) == (["1", "2", "3"], "kept")


def test_a_table_that_was_begun_with_another_header_is_resumed(batch, tmp_path, monkeypatch):
    """Earlier releases gave a column named Response no prefix."""
    flags = ("in.csv", "prompt,Response\na,b\nc,d\n", "-o", tmp_path / "out.csv", *saying("ok"))
    with monkeypatch.context() as patched:
        patched.setattr(Path, "unlink", lambda *_, **__: None)
        batch(*flags).ok()
    begun = b'\xef\xbb\xbf"prompt","Response","response","finish_reason","error"\r\n'
    begun += b'"a","b","kept","eos",""\r\n'
    (tmp_path / "out.csv").write_bytes(begun)
    assert batch(*flags).status == 0
    assert (tmp_path / "out.csv").read_bytes() == begun + b'"c","d","ok","eos",""\r\n'


def test_ctrl_c_and_kill_lose_and_repeat_nothing(cli, tiny, tmp_path):
    (source := tmp_path / "in.csv").write_text(
        "n,prompt\n" + "".join(f"{n},Row {n}\n" for n in range(900))
    )
    output = tmp_path / "out.csv"
    arguments = ("batch", source, "-m", tiny, *GREEDY, "-n", 40, "-o", output)
    for end, status in ((interrupt, INTERRUPTED), (lambda child: os.kill(child.pid, 9), KILLED)):
        size = output.stat().st_size if output.exists() else 0
        with process(*arguments) as child:
            while not output.exists() or output.stat().st_size < size + 2000:
                assert child.poll() is None
                time.sleep(0.002)
            (paused := psutil.Process(child.pid)).suspend()
            assert "another batch is writing" in cli(*arguments).error(1)
            end(child)
            with suppress(psutil.Error):  # it may be dead
                paused.resume()
            assert (child.wait(), b"Traceback" in child.stderr.read()) == (status, False)
    if IS_WINDOWS:
        assert cli(*arguments).status == 0
    else:
        with terminal(*arguments) as screen:
            status, shown = screen.finish()
        assert (status, b"going on after row" in shown, b"900/900" in shown) == (0, True, True)
    with output.open(encoding="utf-8-sig", newline="") as file:
        assert [row["n"] for row in csv.DictReader(file)] == list(map(str, range(900)))
