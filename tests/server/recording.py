"""A server in this process, which notes what its model is asked and shown."""

from contextlib import asynccontextmanager

import httpx2

from llamarunner.server import create_app


class Recorder:
    def __init__(self, runner, http):
        self._http = http
        self.options = self.prompt = None
        for name in ("createChatStream", "createGenerationStream"):
            setattr(runner, name, self._noting(getattr(runner, name)))

    def _noting(self, create):
        def start(options):
            self.options = options
            return _Watched(create(options), self)

        return start

    async def send(self, path, **body):
        self.options = self.prompt = None
        return await self._http.post(path, json=body)

    async def answer(self, path, **body):
        response = await self.send(path, **{"max_tokens": 0, "stream": False} | body)
        assert response.status_code == 200, (response.text, body)
        return response.json()

    async def shown(self, path, **body):
        await self.answer(path, **body)
        return self.prompt


class _Watched:
    def __init__(self, stream, recorder):
        self._stream, self._recorder = stream, recorder

    def __getattr__(self, name):
        return getattr(self._stream, name)

    async def __anext__(self):
        chunk = await anext(self._stream)
        if chunk.progress:
            self._recorder.prompt = chunk.piece
        return chunk


@asynccontextmanager
async def recording(runner, **settings):
    transport = httpx2.ASGITransport(create_app(runner, **settings))
    async with httpx2.AsyncClient(transport=transport, base_url="http://app") as http:
        yield Recorder(runner, http)
