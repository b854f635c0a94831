"""What the page needs before it can draw itself: the models, and a form for each sampler."""

import json
from functools import cache
from importlib.resources import files

from ..._options.samplers import SAMPLERS, SAMPLERS_READING
from .._http.exchange import Exchange
from .._pool.served import ServedModel
from .._requests.descriptions import details
from .._requests.request import Json

_SUMMARY = "{family} · {parameter_size} parameters · {quantization_level}"


@cache
def _forms() -> Json:
    definitions = json.loads(files("llamarunner").joinpath("schema.json").read_bytes())["$defs"]
    keys = definitions["LlamaSamplerConfig"]["properties"]
    for schema in keys.values():
        if reference := schema.get("items", {}).get("$ref"):
            schema["items"] = definitions[reference.rpartition("/")[2]]
    # A key that several types share, such as `seed`, is never a stage's main one.
    order = sorted(SAMPLERS_READING, key=lambda key: len(SAMPLERS_READING[key]) > 2)
    stages = {
        kind: {
            "keys": [key for key in order if kind in SAMPLERS_READING[key]],
            "selects": each.selects,
            "selectsWith": each.selects_with,
        }
        for kind, each in SAMPLERS.items()
    }
    return {"keys": keys, "stages": stages}


async def _described(exchange: Exchange, model: ServedModel) -> Json:
    if model.is_borrowed and model.runner:
        await model.study(model.runner)
    return {
        "name": exchange.name_of(model),
        "description": _SUMMARY.format_map(details(model.info)),
        "canGenerate": model.info.canGenerate,
        "readsPictures": "image" in model.modalities,
        "samplers": model.default_options["samplers"],
    }


async def facts(exchange: Exchange) -> object:
    models = [await _described(exchange, model) for model in exchange.service.pool.models]
    return {"models": models, "forms": _forms(), "maxBodyBytes": exchange.settings.max_body_bytes}
