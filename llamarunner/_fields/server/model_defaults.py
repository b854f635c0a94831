"""The sampling that a model's publisher recommends, in the GGUF's `general.sampling.*`."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..._options.samplers import SAMPLERS_READING, SAMPLING_FIELDS
from .names import read_fields
from .samplers import is_stack, sampler_order

_PREFIX = "general.sampling."
_FIELD_NAMES = {
    "temp": "temperature",
    "penalty_last_n": "repeat_last_n",
    "penalty_repeat": "repeat_penalty",
}


def _recommended(metadata: Mapping[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, text in metadata.items():
        if not key.startswith(_PREFIX):
            continue
        name = key.removeprefix(_PREFIX)
        # A value that no request could give must not make every request fail.
        with suppress(ValueError):
            if name == "sequence":
                order = {"samplers": text.split(";")}
                sampler_order(order)
                values |= order
            elif (name := _FIELD_NAMES.get(name, name)) in SAMPLING_FIELDS:
                values |= read_fields({name: json.loads(text)})[0]
    return values


def default_length(metadata: Mapping[str, str]) -> int:
    """The most tokens of a reply. Our converters write this key; -1 means no limit."""
    with suppress(KeyError, ValueError):
        if 0 < (length := int(metadata[f"{_PREFIX}max_tokens"])) < 2**31:
            return length
    return -1


def model_defaults(metadata: Mapping[str, str], given: Mapping[str, Any]) -> dict[str, Any]:
    """The recommended values that leave all of the `given` ones in effect."""
    values = {} if is_stack(given.get("samplers")) else _recommended(metadata)
    if values.keys() & {"samplers", "mirostat"}:
        order = set(sampler_order(values))
        keys = [SAMPLING_FIELDS[name].key for name in given.keys() & SAMPLING_FIELDS]
        if "samplers" in given or any(order.isdisjoint(SAMPLERS_READING[key]) for key in keys):
            values.pop("samplers", None)
            values.pop("mirostat", None)
    return values
