"""Positions, masks and marker tokens are llama-server's, for each kind of projector."""

import base64
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import numpy as np
import openai
import pytest

from benchmarks.peers import engine_program
from tests.support.tiny_projectors import ask, scores

pytestmark = pytest.mark.heavy


@contextmanager
def llama_server(family):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [engine_program("llama-server"), "-m", family.model, "--mmproj", family.projector]
    command += f"--host 127.0.0.1 --port {port} -c 512 -np 1 -t 1 -fa off --log-disable".split()
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="-", max_retries=0)
    with subprocess.Popen(command) as server, client:
        try:
            while server.poll() is None:
                with suppress(openai.APIError):
                    client.get("/health", cast_to=object)
                    break
                time.sleep(0.05)
            yield client
        finally:
            server.kill()


def openai_part(part):
    if isinstance(part, str):
        return {"type": "text", "text": part}
    data = base64.b64encode(part["data"]).decode()
    if part["type"] == "audio":
        return {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}


@pytest.mark.parametrize("name", ["tiling", "non-causal", "mrope", "audio"])
async def test_the_reply_is_llama_servers(start_family, families, name):
    family = families[name]
    parts = ("one", family.part(1), "two", family.part(2), "three")
    with llama_server(family) as client:
        messages = [{"role": "user", "content": [openai_part(part) for part in parts]}]
        theirs = client.chat.completions.create(
            model="m", messages=messages, temperature=0, max_tokens=12, logprobs=True
        )
    entries = theirs.choices[0].logprobs.content
    for fused in (False, True):
        runner = await start_family(name, nUbatch=17, flashAttn=fused)
        ours = await ask(runner, *parts, maxGeneratedTokens=12)
        assert len(ours.prompt_tokens) == theirs.usage.prompt_tokens
        assert ours.text == "".join(entry.token for entry in entries)
        assert np.allclose(scores(ours), [entry.logprob for entry in entries], atol=0.05)
