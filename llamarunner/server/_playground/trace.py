"""What each stage of a stack leaves of the candidates for one token of a reply."""

import hashlib
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ..._errors import OptionError, refusal, reworded
from ..._loop.preparation import prepare, spend
from ..._options.stacks import checked_stack
from ..._runner.runner import LlamaRunner
from ...types import LlamaStageTrace
from .._http.bodies import encode
from .._http.exchange import Exchange
from .._requests.request import Json
from .chat import read_chat
from .reply import described
from .resuming import MEDIA, Position, read_position, resumed

Logits = NDArray[np.float32]

# Each edit of the stack asks about the same token again, and its logits may be slow to get to.
_last_logits = WeakKeyDictionary[LlamaRunner, tuple[bytes, Logits]]()


async def _logits_at(exchange: Exchange, position: Position) -> Logits:
    # A stack that bans nothing, so that any earlier token can be written again.
    options: Json = (await read_chat(exchange)).options | {"samplers": []}
    facts = [exchange.info.fingerprint, options, position.prompt, position.tokens, position.lora]
    key = await prepare(lambda: _digest(facts))
    if (last := _last_logits.get(exchange.runner)) and last[0] == key:
        return last[1]

    resumption = await resumed(exchange, options, position)
    found: list[Logits] = []

    def catch(tokens: NDArray[np.int32], logits: Logits) -> Any:
        if resumption.forcing.has_arrived(tokens):
            found.append(logits.copy())
            stream.cancel()
        return resumption.forcing(tokens, logits)

    chat: Any = resumption.options
    stream = exchange.runner.createChatStream(chat, logits_processor=catch)
    await stream.text()
    if not found:
        raise refusal("position", "the reply ends before this token")
    _last_logits[exchange.runner] = key, found[0]
    return found[0]


def _digest(facts: list[Any]) -> bytes:
    encoded = encode(facts)
    spend(len(encoded) // 256)
    return hashlib.sha256(encoded).digest()


def _stages_that_set(logits: Logits) -> list[Json]:
    """Two stages that replace the logits: one scales them to nothing, and one adds `logits`."""
    biases = []
    for token, logit in enumerate(logits.tolist()):
        spend(1)
        biases.append({"token": token, "bias": logit})
    return [{"type": "temperature", "temp": 1e30}, {"type": "logit-bias", "logitBias": biases}]


async def _traces(
    exchange: Exchange, position: Position, stack: list[Json], lead: list[Json], follow: object
) -> list[LlamaStageTrace]:
    # Penalties see the ids of text only, so leaving a picture's out changes nothing for them.
    prompt = [token for token in position.prompt if token != MEDIA] + position.tokens
    options: Any = {"prompt": prompt, "lora": position.lora, "samplers": lead + stack}
    options["follow"] = follow
    try:
        return await exchange.runner.traceSamplers(options)
    except OptionError as error:
        for index in range(len(stack)):
            old, new = f"samplers[{index + len(lead)}]", f"samplers[{index}]"
            if error.path and error.path.startswith(old):
                message, path = str(error).replace(old, new), error.path.replace(old, new)
                raise reworded(error, message, path) from None
        raise


async def trace(exchange: Exchange) -> object:
    """A stage that does nothing is left out. The model's own distribution has the index -1.

    `follow` lists the token that was written, so that its fate is known however unlikely it is.
    """
    follow = exchange.body.get("follow", default=[])
    position = await read_position(exchange)
    given = exchange.body.require("samplers")
    stack = await prepare(lambda: checked_stack(given))
    lead: list[Json] = []
    if MEDIA in position.prompt:
        # `traceSamplers` reads no pictures, so it is handed the logits of a stream that does.
        lead = await prepare(partial(_stages_that_set, await _logits_at(exchange, position)))
    exchange.body.pick_unread()  # the rest of the chat, which the ids make needless
    stages = [
        {
            "index": each.index - len(lead),
            "candidates": each.candidates,
            "top": [described(token) for token in each.top],
            "others": [described(token) for token in each.others],
        }
        for each in await _traces(exchange, position, stack, lead, follow)
        if each.index - len(lead) >= -1
    ]
    return {"stages": stages}
