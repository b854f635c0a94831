"""Let the model call a function, and answer from its result."""

import asyncio
import dataclasses
import json
from typing import Literal

from llamarunner import load
from llamarunner.types import LlamaChatMessage, LlamaTool

TEMPERATURES = {"Oslo": -4, "Cairo": 28}


@dataclasses.dataclass
class Place:
    city: Literal["Oslo", "Cairo"]


TOOL: LlamaTool = {
    "function": {"name": "temperature", "description": "Degrees Celsius now", "parameters": Place}
}


async def main() -> None:
    messages: list[LlamaChatMessage] = [{"role": "user", "content": "How warm is it in Cairo?"}]
    async with load("HuggingFaceTB/SmolLM2-135M-Instruct") as runner:
        # This model is too small to choose well. A larger one can be left on "auto".
        reply = await runner.createChatStream(
            {"messages": messages, "tools": [TOOL], "toolChoice": TOOL}
        ).message()
        messages.append(reply)
        for call in reply["toolCalls"]:
            place = Place(**json.loads(str(call["function"]["arguments"])))
            print("Called with", place)
            result = f"It is {TEMPERATURES[place.city]} degrees in {place.city}."
            messages.append({"role": "tool", "toolCallId": call["id"], "content": result})
        # A last message from the assistant is continued.
        start = "The temperature in Cairo is"
        messages.append({"role": "assistant", "content": start})
        stream = runner.createChatStream({"messages": messages, "maxGeneratedTokens": 8})
        print(start + await stream.text())


asyncio.run(main())
