"""Clients for the tests. Every line that they read is checked against the schema."""

import json
import os
import sys
from contextlib import asynccontextmanager
from importlib.resources import files

import anyio
import anyio.abc
import pytest
from anyio.streams.buffered import BufferedByteReceiveStream
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from llamarunner._host.pipes import Pipe
from llamarunner._jsonl import client as jsonl_client
from llamarunner._jsonl import serve_socket
from llamarunner._jsonl.conversation import Conversation
from tests.support.platforms import IS_WINDOWS

ENDLESS = {"prompt": "hello", "ignore_eos": True, "contextOverflow": "shift"}


def validator(name):
    registry = Registry().with_resources(
        (file, Resource.from_contents(json.loads((files("llamarunner") / file).read_text())))
        for file in ("schema.json", "protocol.schema.json")
    )
    return Draft202012Validator({"$ref": f"protocol.schema.json#/$defs/{name}"}, registry=registry)


REQUEST, REPLY = validator("Request"), validator("Reply")


def reply(line):
    REPLY.validate(value := json.loads(line))
    return value


def text_of(lines):
    return "".join(line.get("content", "") for line in lines)


def command(model, *flags):
    return [sys.executable, "-m", "llamarunner", "run", "-m", str(model), "-t", "1", *flags]


class Client:
    def __init__(self, stream):
        self.stream = stream
        self._lines = BufferedByteReceiveStream(stream)

    async def send(self, *requests):
        lines = [
            each if isinstance(each, bytes) else json.dumps(each).encode() for each in requests
        ]
        await self.stream.send(b"\n".join(lines) + b"\n")

    async def line(self):
        return reply(await self._lines.receive_until(b"\n", 2**26))

    async def until_end(self):
        lines = [await self.line()]
        while "end" not in lines[-1]:
            lines.append(await self.line())
        return lines

    async def ask(self, request):
        await self.send(request)
        lines = await self.until_end()
        if "error" not in lines[-1]:
            REQUEST.validate(request)
        return lines

    async def call(self, method, params=None, **more):
        (line,) = await self.ask({"method": method, "params": params or {}, **more})
        assert "error" not in line
        return line


class _Pipes(anyio.abc.ByteStream):
    """The client's ends of two pipes, which this starts to serve."""

    def __init__(self, tasks, runner, defaults):
        (source, self._requests), (self._replies, destination) = os.pipe(), os.pipe()

        async def serve():
            with open(source, "rb"), open(destination, "wb"):
                await Conversation(runner, defaults, jsonl_client.Client(source, destination)).run()

        tasks.start_soon(serve)

    async def send(self, data):
        rest = memoryview(data)
        while rest:
            rest = rest[await Pipe(self._requests).write_some(rest) :]

    async def receive(self, max_bytes=2**16):
        if data := await Pipe(self._replies).read(max_bytes):
            return data
        raise anyio.EndOfStream

    async def send_eof(self):
        if self._requests:
            self._requests = os.close(self._requests)

    async def aclose(self):
        await self.send_eof()
        if self._replies:
            self._replies = os.close(self._replies)


@asynccontextmanager
async def connected(path):
    if IS_WINDOWS:
        pytest.skip("Windows has no Unix sockets in Python")
    with anyio.fail_after(60):
        while True:
            try:
                stream = await anyio.connect_unix(path)
                break
            except (FileNotFoundError, ConnectionRefusedError):
                await anyio.sleep(0.005)
    async with stream:
        yield Client(stream)


@asynccontextmanager
async def serving(runner, folder, **defaults):
    """Gives a client of a server that has the runner: on a socket, or on Windows over pipes."""
    async with anyio.create_task_group() as tasks:
        if IS_WINDOWS:
            async with _Pipes(tasks, runner, defaults) as stream:
                yield Client(stream)
        else:
            tasks.start_soon(lambda: serve_socket(runner, folder / "s", defaults=defaults))
            async with connected(folder / "s") as client:
                yield client
        tasks.cancel_scope.cancel()
