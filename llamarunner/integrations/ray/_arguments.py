"""The application's arguments, checked before anything is deployed."""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from ..._errors import refusal
from ..._options.rules import Boolean, Dictionary, Integer, Key, List, Number, OneOf, Text
from ..._runner.fitting import STARTING_CONTEXT
from ..._runner.load import tuned_options
from ...server._http.settings import MAX_BODY_BYTES, MAX_QUEUE, Settings
from ...server._pool.pool import served_models
from ...server._pool.spec import MODEL_LIST, NAME, SPEC_KEYS, ModelSpec, amended, specs_of

_NAMES = List(NAME, 0, 4096)
_RULE = Dictionary(
    Key("model", NAME),
    *SPEC_KEYS,
    Key("models", MODEL_LIST),
    Key("models_max", Integer(0, 2**31 - 1)),
    Key("models_memory_mib", Integer(0, 2**24)),
    Key("replicas", Integer(0, 10_000)),
    Key("max_replicas", Integer(1, 10_000)),
    Key("cpus", Number(0, 512)),
    Key("gpus", Number(0, 64)),
    Key("api_keys", _NAMES),
    Key("api_key_file", NAME),
    Key("cors_origins", _NAMES),
    Key("webui", Boolean()),
    Key("max_body_mib", Integer(1, 1024)),
    Key("max_queue", Integer(1, 2048)),
)
_NOT_TEXT = {key.name for key in _RULE.keys if not isinstance(key.rule, Text | OneOf)}
_NOT_TEXT -= {"projector", "draft_model"}  # their false could also be a file's name
_OF_ONE_MODEL = ("alias", "projector", "draft_model", "adapters", "chat_template")


@dataclass
class Arguments:
    specs: list[ModelSpec]
    models_max: int
    models_memory_mib: int
    replicas: int
    max_replicas: int | None
    cpus: float
    gpus: float
    api_key_file: str | None
    settings: Settings

    @property
    def slots(self) -> int:
        """The largest number of slots that any of the models has."""
        contexts = [tuned_options(spec.options)["context"] for spec in self.specs]
        return max((STARTING_CONTEXT | context)["nSeqMax"] for context in contexts)


def keys_in_environment() -> list[str]:
    given = os.environ.get("LLAMA_API_KEY")
    return given.split(",") if given else []


def key_file_in_environment() -> str | None:
    return os.environ.get("LLAMA_ARG_API_KEY_FILE") or None


def _typed(name: str, value: object) -> object:
    """`serve run` passes every value as text, which is read as a config file would be."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str) and name in _NOT_TEXT:
        # Text that is not YAML, or says nothing, stays for the key's rule to refuse.
        with contextlib.suppress(msgspec.DecodeError):
            if (decoded := msgspec.yaml.decode(value)) is not None:
                return decoded
    return value


def _specs(given: dict[str, Any]) -> list[ModelSpec]:
    """With `models`, the other arguments are what its entries leave out."""
    if ("model" in given) == ("models" in given):
        raise refusal("model", "is required, or else models, but not both")
    specs = [amended(ModelSpec(), given)]
    if "models" in given:
        for name in given.keys() & _OF_ONE_MODEL:
            raise refusal(name, "is for one model; give it in an entry of models")
        specs = specs_of(specs[0], given["models"])
    served_models(specs)  # checks them together
    return specs


def _settings(given: dict[str, Any]) -> Settings:
    return Settings(
        api_keys=[*given.get("api_keys", ()), *keys_in_environment()],
        cors_origins=given.get("cors_origins", ()),
        max_body_bytes=given.get("max_body_mib", MAX_BODY_BYTES >> 20) << 20,
        max_queue=given.get("max_queue", MAX_QUEUE),
        webui=given.get("webui", True),
    )


def read_arguments(arguments: object) -> Arguments:
    if not isinstance(arguments, Mapping):
        raise refusal("arguments", f"expected a dictionary, got {type(arguments).__name__}")
    given = _RULE.check({name: _typed(name, value) for name, value in arguments.items()}, "")
    specs = _specs(given)
    threads = max(spec.options.get("context", {}).get("nThreads", 1) for spec in specs)
    replicas, max_replicas = given.get("replicas", 1), given.get("max_replicas")
    if max_replicas is None and replicas == 0:
        raise refusal("replicas", "may be 0 only with max_replicas")
    if max_replicas is not None and max_replicas < replicas:
        raise refusal("max_replicas", f"must be at least replicas, which is {replicas}")
    return Arguments(
        specs=specs,
        models_max=given.get("models_max", 0),
        models_memory_mib=given.get("models_memory_mib", 0),
        replicas=replicas,
        max_replicas=max_replicas,
        cpus=given.get("cpus", threads),
        gpus=given.get("gpus", 0),
        api_key_file=given.get("api_key_file", key_file_in_environment()),
        settings=_settings(given),
    )
