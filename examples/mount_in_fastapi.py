"""Mount the server in a FastAPI app whose own routes share the model.

To keep it running: uvicorn mount_in_fastapi:app
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.testclient import TestClient

from llamarunner import load
from llamarunner.server import create_app


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with load("HuggingFaceTB/SmolLM2-135M-Instruct") as runner:
        app.state.runner = runner
        app.mount("/llm", create_app(runner, alias="smol"))
        yield


app = FastAPI(lifespan=lifespan)


@app.get("/length")
async def length(text: str) -> int:
    return len(await app.state.runner.tokenize(text))


if __name__ == "__main__":
    with TestClient(app) as client:
        question = "What is the capital of France?"
        print(client.get("/length", params={"text": question}).json(), "tokens")
        request = {"messages": [{"role": "user", "content": question}], "max_tokens": 12}
        reply = client.post("/llm/v1/chat/completions", json=request).json()
        print(reply["choices"][0]["message"]["content"])
