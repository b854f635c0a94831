"""Hold the output to a class, then to a grammar."""

import asyncio
from typing import Annotated

import msgspec

from llamarunner import load
from llamarunner.types import LlamaChatMessage


class Person(msgspec.Struct):
    name: Annotated[str, msgspec.Meta(max_length=40)]
    age: Annotated[int, msgspec.Meta(ge=0, le=130)]


def asking(question: str) -> list[LlamaChatMessage]:
    return [{"role": "user", "content": question}]


async def main() -> None:
    async with load("HuggingFaceTB/SmolLM2-135M-Instruct") as runner:
        messages = asking("Give the name and age as JSON: Ada is 36 years old.")
        text = await runner.createChatStream({"messages": messages, "jsonSchema": Person}).text()
        print(msgspec.json.decode(text, type=Person))

        messages = asking("Is ice cold?")
        grammar = 'root ::= "Yes" | "No"'
        print(await runner.createChatStream({"messages": messages, "grammar": grammar}).text())


asyncio.run(main())
