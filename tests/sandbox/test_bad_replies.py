"""The host survives whatever a worker says."""

import pytest

from llamarunner import LlamaError, WorkerCrashedError
from llamarunner._backends.sandbox import messages
from tests.sandbox.workers import wait_until_ended, worker_of

# Loads its model and describes it, and answers the next request with the test's bytes.
LIAR = """
    def on_request(self, method, request, blob, honest=worker._Worker._start):
        if request.id < 3:
            return honest(self, method, request, blob)
        worker.os.write(1, b"a stray print\\n")
        self._host.send(memoryview({said!r}))
"""


@pytest.mark.parametrize(
    ("said", "complaint"),
    [
        (b"\xff\x00\n", "a malformed line"),
        (b'{"id":3,"result":' + b"[" * 20_000 + b"\n", "a malformed line"),
        (b'{"id":9,"result":1,"end":true}\n', "a reply to no request"),
        (b'{"id":3,"result":1}\n', "an unfinished reply"),
        (b'{"id":3,"end":true,"blob_bytes":1000000000000000}\n', "a blob of"),
        (b'{"id":3,"end":true,"blob_bytes":-1}\n', "a blob of negative size"),
        (b" " * 50_001, "a line of more than 50,000 bytes"),
    ],
    ids=range(7),
)
async def test_broken_protocol_ends_the_worker(
    start, take_over_worker, monkeypatch, said, complaint
):
    monkeypatch.setattr(messages, "MAX_LINE_BYTES", 50_000)
    take_over_worker(LIAR.format(said=said))
    runner = await start()
    worker = worker_of(runner)
    with pytest.raises(WorkerCrashedError, match=f"the worker sent {complaint}"):
        await runner.info()
    assert not worker.is_running()


async def test_unread_stream_cannot_be_flooded(start, take_over_worker):
    chunk = b'{"piece":"a","tokens":[1],"phase":"generation","isPhaseCompleted":false}'
    take_over_worker(LIAR.format(said=b'{"id":3,"result":%s}\n' % chunk * (messages.WINDOW + 1)))
    runner = await start()
    worker = worker_of(runner)
    stream = runner.createGenerationStream({"prompt": "a"})
    wait_until_ended(worker)
    with pytest.raises(WorkerCrashedError, match="more replies than it was asked for"):
        await stream.text()


@pytest.mark.parametrize(
    ("said", "message"),
    [
        (b'{"id":3,"result":{"shape":"wide"},"end":true}\n', "malformed"),
        (b'{"id":3,"result":{"shape":[9,9],"promptTokens":1},"end":true}\n', "malformed"),
        (b'{"id":3,"end":true}\n', "malformed"),
        (b'{"id":3,"error":{"code":"x","message":"a\\u001b[2J\\nb"},"end":true}\n', r"^a \[2J b$"),
    ],
    ids=range(4),
)
async def test_replies_are_checked_before_the_caller_sees_them(
    start, take_over_worker, said, message
):
    take_over_worker(LIAR.format(said=said))
    runner = await start()
    with pytest.raises(LlamaError, match=message):
        await runner.embed({"inputs": ["a"]})


def test_messages_may_be_cut_anywhere():
    first = messages.encode(messages.Report(1, end=True, blob_bytes=3)) + b"\n{\n"
    data = first + messages.encode(messages.Report(2))
    for cut in range(len(data)):
        reader = messages.MessageReader(messages.Report)
        found = [*reader.feed(data[:cut]), *reader.feed(data[cut:])]
        assert [(report.id, blob) for report, blob in found] == [(1, b"\n{\n"), (2, b"")]
