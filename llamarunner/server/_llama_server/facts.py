"""/health, /props and /v1/models."""

from typing import Any

from .._http.endpoint import check_key
from .._http.errors import HttpError
from .._http.exchange import Exchange
from .._pool.served import ServedModel
from .._requests.descriptions import details, weight_type
from .generation_settings import generation_settings

MAX_STALL_SECONDS = 30

# llama.cpp's llama_vocab_type, by the tokenizer's name in the GGUF.
_VOCABULARY_TYPES = {"llama": 1, "gpt2": 2, "gemma4": 2, "bert": 3, "t5": 4, "rwkv": 5, "plamo2": 6}


async def health(exchange: Exchange) -> object:
    """Among several models, only the one that is named is asked, so that it fails alone."""
    pool = exchange.service.pool
    is_of_one = pool.only or exchange.asked_name
    if is_of_one:
        if not pool.only:
            check_key(exchange.request.headers, exchange.settings)  # an error lists the names
        with pool.peeking(exchange.model) as runner:
            stalled_seconds = (await runner.metrics()).stalledMs / 1000 if runner else 0
        if stalled_seconds > MAX_STALL_SECONDS:
            raise HttpError(
                503, f"the engine has work, but has made no progress for {stalled_seconds:.0f} s"
            )
    tables = [model.slots for model in ([exchange.model] if is_of_one else pool.models)]
    idle = sum(table.idle_count for table in tables)
    busy = sum(len(table.slots) for table in tables) - idle
    return {"status": "ok", "slots_idle": idle, "slots_processing": busy}


async def _studied(exchange: Exchange) -> ServedModel:
    model = exchange.model
    if model.is_borrowed and model.runner:
        await model.study(model.runner)
    return model


async def tokenizer_info(exchange: Exchange) -> object:
    """vLLM's route, through which lm-eval finds a tokenizer."""
    model = await _studied(exchange)
    texts = {name: text or None for name, text in model.token_texts.items()}
    return texts | {"chat_template": model.chat_template}


async def properties(exchange: Exchange) -> object:
    model = await _studied(exchange)
    info, settings = model.info, exchange.settings
    lora = [{"id": each.id, "scale": each.scale} for each in model.adapters if each.scale]
    defaults = await generation_settings(exchange, model.default_options | {"lora": lora})
    return {
        "default_generation_settings": {"params": defaults, "n_ctx": info.context.nCtx},
        "total_slots": info.context.nSeqMax,
        "model_alias": exchange.model_name,
        "model_ftype": weight_type(info),
        "model_path": exchange.shown_path(exchange.spec.model),
        "modalities": {
            "vision": "image" in model.modalities,
            "video": False,
            "audio": "audio" in info.modalities,
        },
        "endpoint_slots": settings.lists_slots,
        "endpoint_props": False,
        "endpoint_metrics": settings.metrics,
        "ui": settings.webui,
        "chat_template": model.chat_template or "",
        **model.token_texts,
        "build_info": exchange.build,
        "is_sleeping": model.runner is None,
        "cors_proxy_enabled": False,
    }


def _in_ollamas_form(exchange: Exchange, model: ServedModel) -> dict[str, Any]:
    info = model.info
    capabilities = ["completion" if info.canGenerate else "embedding"]
    return {
        "name": exchange.name_of(model),
        "model": exchange.name_of(model),
        "modified_at": "",
        "size": str(info.sizeBytes),
        "digest": info.fingerprint,
        "type": "model",
        "description": info.description,
        "tags": model.spec.tags,
        "capabilities": [*capabilities, "multimodal"] if model.modalities else capabilities,
        "parameters": "",
        "details": details(info),
    }


def _in_openais_form(exchange: Exchange, model: ServedModel) -> dict[str, Any]:
    info = model.info
    entry = {
        "id": exchange.name_of(model),
        "aliases": [exchange.name_of(model), *model.spec.other_names],
        "tags": model.spec.tags,
        "object": "model",
        "architecture": {
            "input_modalities": ["text", *model.modalities],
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
            "ftype": weight_type(info),
        },
    }
    status = {"value": "loaded" if model.runner else "unloaded"}
    return entry if exchange.service.pool.only else entry | {"status": status}


async def models(exchange: Exchange) -> object:
    served = exchange.service.pool.models
    return {
        "models": [_in_ollamas_form(exchange, model) for model in served],
        "object": "list",
        "data": [_in_openais_form(exchange, model) for model in served],
    }


async def model(exchange: Exchange) -> object:
    named = exchange.service.pool.named(exchange.request.path_params["id"])
    return _in_openais_form(exchange, named)
