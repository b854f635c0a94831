"""Answer questions from your documents, with citations: uvicorn document_service:app"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import numpy as np
from fastapi import Body, FastAPI, HTTPException

from llamarunner import load

SYSTEM = "Answer in one sentence, from the passages alone."


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with (
        load("sentence-transformers/all-MiniLM-L6-v2", sandbox=True) as app.state.embedder,
        load("cross-encoder/ms-marco-MiniLM-L6-v2", sandbox=True) as app.state.reranker,
        load("HuggingFaceTB/SmolLM2-360M-Instruct", sandbox=True) as app.state.writer,
    ):
        yield


app = FastAPI(lifespan=lifespan)
documents: dict[str, list[tuple[np.ndarray, dict]]] = {}


@app.put("/documents/{name}")
async def add(name: str, text: str = Body(embed=True)) -> dict:
    spans = await app.state.embedder.split(text, max_tokens=120, overlap=20)
    vectors = await app.state.embedder.embed([span.text for span in spans]) if spans else []
    passages = [{"document": name, **span._asdict()} for span in spans]
    documents[name] = list(zip(vectors, passages, strict=True))
    return {"passages": len(passages)}


@app.post("/ask")
async def ask(question: str = Body(embed=True, min_length=1, max_length=200)) -> dict:
    if not (known := [each for passages in documents.values() for each in passages]):
        raise HTTPException(409, "there are no documents yet")
    [query] = await app.state.embedder.embed([question])
    near = [passage for _, passage in sorted(known, key=lambda each: -each[0] @ query)[:20]]
    ranking = await app.state.reranker.rerank(question, [each["text"] for each in near], top_n=3)
    cited = [near[each.index] for each in ranking]
    prompt = "\n\n".join([*(each["text"] for each in cited), f"Question: {question}"])
    try:
        reply = await app.state.writer.ask(prompt, system=SYSTEM, temperature=0, timeout=60)
    except TimeoutError:
        raise HTTPException(504, "the model is too busy") from None
    return {"answer": reply.text, "citations": cited}
