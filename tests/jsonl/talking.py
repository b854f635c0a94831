"""Clients for the tests. Every line that they read is checked against the schema."""

import json
import sys
from contextlib import asynccontextmanager
from importlib.resources import files

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from llamarunner._jsonl import serve_socket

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


@asynccontextmanager
async def connected(path):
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
    """Gives a client of a socket server, which has the runner."""
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: serve_socket(runner, folder / "s", defaults=defaults))
        async with connected(folder / "s") as client:
            yield client
        tasks.cancel_scope.cancel()
