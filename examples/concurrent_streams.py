"""Answer several questions at once. They share batches, and read the system prompt only once."""

import asyncio

from llamarunner import LlamaRunner, load

SYSTEM = "You are a geography teacher. Answer in one short sentence."


async def answer(runner: LlamaRunner, question: str) -> str:
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    return await runner.createChatStream({"messages": messages, "maxGeneratedTokens": 16}).text()


async def main() -> None:
    questions = [f"What is the capital of {land}?" for land in ("France", "Japan", "Egypt")]
    async with load("HuggingFaceTB/SmolLM2-135M-Instruct") as runner:
        print(*await asyncio.gather(*(answer(runner, one) for one in questions)), sep="\n")


asyncio.run(main())
