"""A server whose model gives the replies that it is told to, however long the prompts are."""

import argparse
import asyncio
import json
import logging
import socket
from pathlib import Path

import uvicorn

from llamarunner import LlamaRunner
from llamarunner.server import create_app
from tests.asking.script import Script


class ScriptedRunner(LlamaRunner):
    def __init__(self, script, delay):
        super().__init__()
        self._script, self._delay = script, delay

    def createChatStream(self, options):
        return super().createChatStream(options, logits_processor=self._slowly)

    async def _slowly(self, tokens, logits):
        await asyncio.sleep(self._delay)
        self._delay = 0
        return self._script(tokens, logits)


async def main(model, prompts, replies, port, delay):
    script = Script(*replies)
    async with ScriptedRunner(script, delay) as runner:
        # A recurrent model reuses no prefix without the RAM cache.
        context = {"nCtx": 2**16, "nThreads": 1, "ramCacheMiB": 64}
        await runner.initialize({"context": context}, model)
        app = create_app(runner)

        async def noting(scope, receive, send):
            async def note_and_send(message):
                # Before the reply ends, as the server may be killed right after.
                if len(texts) < len(script.prompts):
                    texts.append(await runner.detokenize(script.prompts[len(texts)]))
                    prompts.write_text(json.dumps(texts))
                await send(message)

            await app(scope, receive, note_and_send)

        texts = []
        with socket.create_server(("127.0.0.1", port)) as listener:
            print(f"listening on http://127.0.0.1:{port}", flush=True)
            config = uvicorn.Config(noting, lifespan="off", log_config=None)
            await uvicorn.Server(config).serve([listener])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a tiny model")
    parser.add_argument("prompts", type=Path, help="gets a JSON list of what the model was shown")
    parser.add_argument("replies", nargs="+")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--delay", type=float, default=0, help="seconds before the first token")
    logging.basicConfig()
    asyncio.run(main(**vars(parser.parse_args())))
