"""/apply-template."""

from typing import Any

from .._http.exchange import Exchange
from .._http.fields import FLAG
from .._requests.conversation import is_continued, prompt_of, read_conversation


async def apply_template(exchange: Exchange) -> object:
    conversation: Any = await exchange.read(read_conversation)
    add_assistant = exchange.body.get("add_generation_prompt", FLAG, True)
    del conversation["dropOldTurns"]  # it shows the whole conversation, however long
    if not is_continued(conversation):
        prompt = await exchange.runner.formatChat(conversation | {"addAssistant": add_assistant})
        return {"prompt": prompt}
    # Only a chat stream leaves the last turn open.
    return {"prompt": (await prompt_of(exchange, conversation)).text}
