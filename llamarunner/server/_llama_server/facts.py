"""/health, /props and /v1/models."""

from typing import Any

from ...types import LlamaInfo
from .._http.endpoint import Exchange
from .._http.errors import HttpError
from .._requests.request import read_options
from .generation_settings import generation_settings

MAX_STALL_SECONDS = 30

# llama.cpp's llama_vocab_type, by the tokenizer's name in the GGUF.
_VOCABULARY_TYPES = {"llama": 1, "gpt2": 2, "gemma4": 2, "bert": 3, "t5": 4, "rwkv": 5, "plamo2": 6}


def _weight_type(info: LlamaInfo) -> str:
    """The description is the architecture, the size and then this."""
    return info.description.split(" ", 2)[-1]


async def health(exchange: Exchange) -> object:
    stalled_seconds = (await exchange.runner.metrics()).stalledMs / 1000
    if stalled_seconds > MAX_STALL_SECONDS:
        raise HttpError(
            503, f"the engine has work, but has made no progress for {stalled_seconds:.0f} s"
        )
    table = exchange.service.slots
    busy = len(table.slots) - table.idle_count
    return {"status": "ok", "slots_idle": table.idle_count, "slots_processing": busy}


async def _text_of(exchange: Exchange, token: int | None) -> str:
    return "" if token is None else await exchange.runner.detokenize([token])


async def properties(exchange: Exchange) -> object:
    info, settings = exchange.info, exchange.settings
    defaults = await generation_settings(exchange, await read_options(exchange))
    return {
        "default_generation_settings": {"params": defaults, "n_ctx": info.context.nCtx},
        "total_slots": info.context.nSeqMax,
        "model_alias": exchange.model_name,
        "model_ftype": _weight_type(info),
        "model_path": settings.model_path,
        "modalities": {
            "vision": "image" in info.modalities,
            "video": False,
            "audio": "audio" in info.modalities,
        },
        "endpoint_slots": True,
        "endpoint_props": False,
        "endpoint_metrics": settings.metrics,
        "ui": False,
        "chat_template": settings.chat_template or info.chatTemplate or "",
        "bos_token": await _text_of(exchange, info.specialTokens.bos),
        "eos_token": await _text_of(exchange, info.specialTokens.eos),
        "build_info": exchange.build,
        "is_sleeping": False,
        "cors_proxy_enabled": False,
    }


async def models(exchange: Exchange) -> dict[str, Any]:
    info, name = exchange.info, exchange.model_name
    capabilities = ["completion" if info.canGenerate else "embedding"]
    in_ollamas_form = {
        "name": name,
        "model": name,
        "modified_at": "",
        "size": str(info.sizeBytes),
        "digest": info.fingerprint,
        "type": "model",
        "description": info.description,
        "tags": [],
        "capabilities": [*capabilities, "multimodal"] if info.modalities else capabilities,
        "parameters": "",
        "details": {
            "parent_model": "",
            "format": "gguf",
            "family": info.architecture,
            "families": [info.architecture],
            "parameter_size": f"{info.nParams / 1e6:.0f}M",
            "quantization_level": _weight_type(info),
        },
    }
    in_openais_form = {
        "id": name,
        "aliases": [name],
        "tags": [],
        "object": "model",
        "architecture": {
            "input_modalities": ["text", *info.modalities],
            "output_modalities": ["text" if info.canGenerate else "embeddings"],
        },
        "created": exchange.service.started,
        "owned_by": "llamacpp",  # which is how clients know the dialect
        "meta": {
            "vocab_type": _VOCABULARY_TYPES.get(info.metadata.get("tokenizer.ggml.model", ""), 0),
            "n_vocab": info.nVocab,
            "n_ctx": info.context.nCtx,
            "n_ctx_train": info.nCtxTrain,
            "n_embd": info.nEmbd,
            "n_params": info.nParams,
            "size": info.sizeBytes,
            "ftype": _weight_type(info),
        },
    }
    return {"models": [in_ollamas_form], "object": "list", "data": [in_openais_form]}


async def model(exchange: Exchange) -> object:
    """There is one, whatever the client calls it."""
    return (await models(exchange))["data"][0]
