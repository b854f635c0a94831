"""What the server's owner says of one model, in flags, a models file or Ray's arguments."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..._errors import OptionError, refusal, reworded
from ..._fields.input_files import read_samplers
from ..._fields.server import FIELD_NAMES, merged_fields
from ..._fields.server.names import read_fields
from ..._options import METHODS, Sandbox, validate
from ..._options.rules import (
    Boolean,
    Dictionary,
    Either,
    Integer,
    JsonObject,
    Key,
    List,
    Number,
    OneOf,
    Text,
    hint,
)
from ..._options.stacks import MAX_STAGES, checked_stack
from ..._runner.load import tuned_options
from ...types import LlamaModelOptions

MAX_MODELS = 256

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_AMOUNT = rf"(\d+\.?\d*|\.\d+)({'|'.join(sorted(_SECONDS, key=len, reverse=True))}|$)"


class Duration(Either):
    """Seconds, or text such as `1h30m`, as Ollama takes them. A negative one is for ever."""

    def __init__(self) -> None:
        super().__init__(Number(-1e300, 1e300), Text(1, 40))

    def convert(self, value: Any, path: str) -> float:
        given = super().convert(value, path)
        if isinstance(given, str):
            if not re.fullmatch(f"[+-]?({_AMOUNT})+", given):
                raise refusal(path, f"expected seconds, or a time such as 5m or 1h30m: {given!r}")
            amounts = re.findall(_AMOUNT, given)
            seconds = sum(float(count) * _SECONDS.get(unit, 1) for count, unit in amounts)
            given = -seconds if given[0] == "-" else seconds
        return given if 0 <= given < 1e9 else math.inf


NAME = Text(1, 4096)
_SCALED_ADAPTER = Dictionary(Key("adapter", NAME, required=True), Key("scale", Number(-100, 100)))
SPEC_KEYS = (
    Key("alias", NAME),
    Key("other_names", List(NAME, 0, 64)),
    Key("tags", List(NAME, 0, 64)),
    Key("options", METHODS["initialize"].params),
    Key("sandbox", Either(Boolean(), OneOf("process"))),
    Key("memory_limit_mib", Integer(1, 2**32)),
    Key("prompt_cache", NAME),
    Key("prompt_cache_mib", Integer(1, 2**32)),
    Key("projector", Either(NAME, Boolean())),
    Key("draft_model", Either(NAME, Boolean())),
    Key("adapters", List(Either(NAME, _SCALED_ADAPTER), 0, 4096)),
    Key("samplers", Either(NAME, List(JsonObject(), 0, MAX_STAGES))),
    Key("defaults", JsonObject()),
    Key("pooling", OneOf("mean", "cls", "last", "none")),
    Key("chat_template", Text(1, 2**20)),
    Key("chat_template_kwargs", JsonObject()),
    Key("drop_old_turns", Boolean()),
    Key("keep_alive", Duration()),
)
MODEL_LIST = List(Dictionary(Key("model", NAME, required=True), *SPEC_KEYS), 1, MAX_MODELS)


@dataclass
class ModelSpec:
    model: str = ""
    alias: str | None = None
    other_names: Sequence[str] = ()
    """Requests may use these too."""
    tags: Sequence[str] = ()
    options: LlamaModelOptions = field(default_factory=LlamaModelOptions)
    sandbox: Sandbox | None = None
    """Left out, each of several models gets a worker process, and a lone one does not."""
    memory_limit_mib: int | None = None
    prompt_cache: str | None = None
    prompt_cache_mib: int | None = None
    projector: Any = None
    draft_model: Any = None
    """These two are as for `load`."""
    adapters: Sequence[tuple[str, float]] = ()
    """Each with its scale."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """Request fields to assume where a request leaves them out."""
    pooling: str | None = None
    chat_template: str | None = None
    chat_template_kwargs: dict[str, Any] = field(default_factory=dict)
    drop_old_turns: bool = False
    keep_alive: float | None = None
    """Seconds that it stays loaded when idle."""

    @property
    def name(self) -> str:
        return self.alias or self.model


def _request_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = given.get("defaults", {})
    try:
        values, unknown = read_fields(fields)
        for name in unknown:
            raise refusal(name, "unknown field" + hint(name, FIELD_NAMES))
        if "lora" in values:
            raise refusal("lora", "has no default; give the scales in `adapters`")
    except OptionError as error:
        raise reworded(error, f"defaults.{error}", f"defaults.{error.path}") from None
    if (stack := given.get("samplers")) is None:
        return fields
    stack = read_samplers(stack) if isinstance(stack, str) else checked_stack(stack)
    merged = merged_fields({"samplers": stack}, fields)
    for name in values.keys() - (merged.keys() - {"samplers"}):
        raise refusal(f"defaults.{name}", "cannot be combined with samplers; set it in a stage")
    return merged


def amended(base: ModelSpec, given: Mapping[str, Any]) -> ModelSpec:
    """`base`, with the checked values of `SPEC_KEYS` laid over it."""
    for name in ("projector", "draft_model"):
        if given.get(name) is True:
            raise refusal(name, "expected a name, or false")
    changes = {name: value for name, value in given.items() if name in vars(base)}
    own = given.get("options", {})
    context = base.options.get("context", {}) | own.get("context", {})
    changes["options"] = base.options | own | {"context": context}
    changes["defaults"] = merged_fields(_request_defaults(given), base.defaults)
    changes["chat_template_kwargs"] = base.chat_template_kwargs | given.get(
        "chat_template_kwargs", {}
    )
    if "adapters" in given:
        changes["adapters"] = [
            (each, 1.0) if isinstance(each, str) else (each["adapter"], each.get("scale", 1.0))
            for each in given["adapters"]
        ]
    spec = replace(base, **changes)
    validate("initialize", tuned_options(spec.options, spec.sandbox or False))
    return spec


def specs_of(base: ModelSpec, entries: Sequence[Mapping[str, Any]]) -> list[ModelSpec]:
    """For the checked value of `MODEL_LIST`."""
    specs = []
    for at, entry in enumerate(entries):
        try:
            specs.append(amended(base, entry))
        except OptionError as error:
            joint = "." if error.path else ": "
            message, path = f"models[{at}]{joint}{error}", f"models[{at}].{error.path or ''}"
            raise reworded(error, message, path.rstrip(".")) from None
    return specs
