"""Find passages by embedding, then order the best of them with a reranker."""

import asyncio

from llamarunner import load

QUERY = "What do cats eat?"
PASSAGES = [
    "Oslo is cold in winter.",
    "Cats sleep for most of the day.",
    "A cat's diet is mostly meat and fish.",
    "Rice is grown in flooded fields.",
]


async def main() -> None:
    async with load("sentence-transformers/all-MiniLM-L6-v2") as embedder:
        vectors = await embedder.embed({"inputs": [QUERY, *PASSAGES]})
    nearest = [PASSAGES[index] for index in (vectors[1:] @ vectors[0]).argsort()[-2:]]

    async with load("cross-encoder/ms-marco-MiniLM-L6-v2") as reranker:
        for ranking in await reranker.rerank({"query": QUERY, "documents": nearest}):
            print(f"{ranking.score:6.2f}  {nearest[ranking.index]}")


asyncio.run(main())
