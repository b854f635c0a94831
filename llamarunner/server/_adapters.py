"""/lora-adapters, and the `lora` field."""

from .._options.rules import Number, refusal
from ._endpoint import Exchange
from ._fields import COUNT, LIST, Fields

_SCALE = Number(-100, 100)


def requested_scales(exchange: Exchange, entries: list[Fields]) -> dict[int, float]:
    known = {adapter.id for adapter in exchange.service.adapters}
    scales = {}
    for entry in entries:
        # Go's encoder leaves out what is zero.
        if (adapter := entry.get("id", COUNT, 0)) not in known:
            raise refusal(entry.path("id"), f"no adapter {adapter} is loaded")
        scales[adapter] = entry.get("scale", _SCALE, 0.0)
    return scales


async def list_adapters(exchange: Exchange) -> object:
    # The engine reads neither a task name nor a prompt prefix from an adapter.
    unused = {"task_name": "", "prompt_prefix": ""}
    return [vars(adapter) | unused for adapter in exchange.service.adapters]


async def scale_adapters(exchange: Exchange) -> object:
    entries = enumerate(LIST.check(exchange.json, "the body"))
    scales = requested_scales(exchange, [Fields(entry, f"[{index}]") for index, entry in entries])
    for adapter in exchange.service.adapters:
        adapter.scale = scales.get(adapter.id, 0.0)
    return {"success": True}
