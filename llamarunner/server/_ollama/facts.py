"""/api/tags, /api/ps, /api/show and /api/version. None of them loads a model."""

import re
import time
from contextlib import suppress
from typing import Any

import msgspec

from .._http.exchange import Exchange
from .._pool.served import ServedModel
from .._requests.descriptions import details, timestamp

# Clients decide by this which fields they may send, so it is Ollama's number and not ours.
_API_VERSION = "0.14.0"
_FAR_OFF_SECONDS = 100 * 365 * 86400
_THINKS = re.compile(r"enable_thinking|reasoning_effort|<think>|\[THINK\]")


def _capabilities(model: ServedModel) -> list[str]:
    info = model.info
    if not info.canGenerate:
        return ["embedding"]
    template = model.chat_template or ""
    abilities = {
        "completion": True,
        "tools": bool(template),  # one that has no format for them gets ours
        "thinking": bool(_THINKS.search(template)),
        "insert": info.specialTokens.fimMiddle is not None,
        "vision": "image" in model.modalities,
    }
    return [name for name, is_there in abilities.items() if is_there]


def _entry(exchange: Exchange, model: ServedModel) -> dict[str, Any]:
    info = model.info
    return {
        "name": exchange.name_of(model),
        "model": exchange.name_of(model),
        "size": info.sizeBytes,
        "digest": info.fingerprint,
        "details": details(info),
    }


async def tags(exchange: Exchange) -> object:
    since = {"modified_at": timestamp(exchange.service.started)}
    served = exchange.service.pool.models
    return {
        "models": [_entry(exchange, m) | since | {"capabilities": _capabilities(m)} for m in served]
    }


def _usage(model: ServedModel) -> dict[str, Any]:
    left = model.keep_alive if model.users else model.expiry - time.monotonic()
    on_gpus = model.info.memory.gpuBytes
    return {
        "size": model.needed_bytes + on_gpus,
        "size_vram": on_gpus,
        "expires_at": timestamp(time.time() + min(left, _FAR_OFF_SECONDS)),
        "context_length": model.info.context.nCtx,
    }


async def loaded_models(exchange: Exchange) -> object:
    return {
        "models": [
            _entry(exchange, model) | _usage(model) for model in exchange.service.pool.loaded
        ]
    }


def _typed(text: str) -> object:
    """The engine gives all metadata as text."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text, type=int | float | bool)
    return text


async def show(exchange: Exchange) -> object:
    exchange.body.pick("verbose", "options")
    model = exchange.service.pool.named(exchange.asked_name or exchange.body.get("name"))
    info = model.info
    facts = {key: _typed(text) for key, text in info.metadata.items() if "template" not in key}
    facts["general.parameter_count"] = info.nParams
    # Clients size their prompts by it, and cannot ask for more with num_ctx.
    facts[f"{info.architecture}.context_length"] = info.context.nCtx
    return {
        "modelfile": "",
        "license": info.metadata.get("general.license", ""),
        "parameters": f"num_ctx {info.context.nCtx}",
        "template": model.chat_template or "",
        "details": details(info),
        "model_info": facts,
        "capabilities": _capabilities(model),
        "modified_at": timestamp(exchange.service.started),
    }


async def version(exchange: Exchange) -> object:
    return {"version": _API_VERSION}
