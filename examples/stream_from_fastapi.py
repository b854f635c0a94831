"""Stream a reply from an endpoint of your own. A client that leaves stops its work.

To keep it running: uvicorn stream_from_fastapi:app
Then: curl -N localhost:8000/ask --json '{"text": "Why is the sky blue?"}'
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient
from pydantic import BaseModel, Field

from llamarunner import LlamaRunner, load


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with load("HuggingFaceTB/SmolLM2-135M-Instruct") as app.state.runner:
        yield


app = FastAPI(lifespan=lifespan)


class Question(BaseModel):
    text: str = Field(max_length=100_000)
    max_tokens: int = Field(256, ge=1, le=4096)


@app.post("/ask")
async def ask(question: Question) -> StreamingResponse:
    runner: LlamaRunner = app.state.runner
    prompt = await runner.formatChat({"messages": [{"role": "user", "content": question.text}]})
    # Checked here because, once the reply has begun, it is too late for a status.
    if len(await runner.tokenize(prompt)) >= (await runner.info()).context.nCtx:
        raise HTTPException(413, "the question is too long")

    async def pieces() -> AsyncIterator[str]:
        # A disconnect cancels this generator, and leaving the loop stops the model.
        async for text in runner.ask(question.text, max_tokens=question.max_tokens):
            yield text

    return StreamingResponse(pieces(), media_type="text/plain")


if __name__ == "__main__":
    with TestClient(app) as client:
        reply = client.post("/ask", json={"text": "Why is the sky blue?", "max_tokens": 16})
        print(reply.raise_for_status().text)
