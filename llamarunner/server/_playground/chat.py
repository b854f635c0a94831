"""Reads the chat that the page sends: OpenAI's fields, with a whole sampler stack."""

from dataclasses import replace
from functools import partial

from ..._loop.preparation import prepare
from ..._options.rules import Integer
from ..._options.stacks import checked_stack, seeded, with_dist
from .._http.exchange import Exchange
from .._http.fields import Fields
from .._requests.conversation import read_conversation
from .._requests.request import GenerationRequest, Json, read_request

# To the public routes, which copied code calls, the largest seed means "random".
SEED = Integer(0, 2**32 - 2)
_STAGES_SEED = Integer(0, 2**32 - 1)


def as_run(samplers: object, seed: int | None = None, spare_seed: int | None = None) -> list[Json]:
    """The stack as `--samplers` and `--seed` run it. `spare_seed` is for stages with none."""
    stack = seeded(with_dist(checked_stack(samplers)), seed)
    return [spare | own for spare, own in zip(seeded(stack, spare_seed), stack, strict=True)]


async def read_stack(body: Fields) -> list[Json]:
    seeds = body.get("seed", SEED), body.get("spare_seed", _STAGES_SEED)
    return await prepare(partial(as_run, body.require("samplers"), *seeds))


async def read_chat(exchange: Exchange) -> GenerationRequest:
    """Its `options` hold the whole chat, and its one input is empty."""
    conversation = await exchange.read(read_conversation)
    stack = await read_stack(exchange.body)
    request = await read_request(exchange, [{}])
    own: Json = {
        # The server's default biases and seed reach the page as part of its first stack.
        "samplers": stack,
        "topLogprobs": 0,
        "postSamplingLogprobs": False,
        # After a shift, the prompt and the earlier tokens would no longer be a token's context.
        "contextOverflow": "stop",
        "minOutputBufferSize": 1,
    }
    # As on the public routes, a stack other than the server's default draws in tool calls too.
    if exchange.body.require("samplers") != request.options["samplers"]:
        own["greedyStructure"] = False
    return replace(request, options=request.options | conversation | own, copies=1)


def is_constrained(options: Json) -> bool:
    """Whether a default of the server's steers the whole reply, apart from the stack."""
    return any(options.get(key) for key in ("grammar", "jsonSchema", "regex", "choice", "guidance"))
