"""Reads the TOML file that lists a server's models."""

import os
from typing import Any

from ..._errors import refusal
from ..._fields.decoding import parse_toml
from ..._fields.input_files import blaming, read_text
from ..._models._names import split_at_colon
from ..._options.rules import Dictionary, Integer, Key
from .spec import MODEL_LIST, ModelSpec, specs_of

VERSION = 1

_FILE = Dictionary(Key("version", Integer(1, 2**31)), Key("models", MODEL_LIST, required=True))


def _from_folder(folder: str, name: Any) -> Any:
    """A relative path starts at the file. What is not there may be a name on the hub."""
    if isinstance(name, dict):
        return name | {"adapter": _from_folder(folder, name["adapter"])}
    if not isinstance(name, str):
        return name
    beside = os.path.join(folder, os.path.expanduser(name))
    is_path = name.startswith(".") or name.lower().endswith((".gguf", ".json", ".toml", ".yaml"))
    is_there = os.path.exists(beside) or os.path.exists(split_at_colon(beside)[0])
    return beside if is_there or (is_path and ":" not in name) else name


def _located(folder: str, entry: dict[str, Any]) -> dict[str, Any]:
    located = {"alias": entry["model"]} | entry
    for key in entry.keys() & {"model", "projector", "draft_model", "samplers"}:
        located[key] = _from_folder(folder, entry[key])
    if "prompt_cache" in entry:
        located["prompt_cache"] = os.path.join(folder, os.path.expanduser(entry["prompt_cache"]))
    if "adapters" in entry:
        located["adapters"] = [_from_folder(folder, each) for each in entry["adapters"]]
    return located


def read_models_file(path: str, base: ModelSpec) -> list[ModelSpec]:
    """`base` has what the entries leave out."""
    table = parse_toml(read_text(path), path)
    folder = os.path.dirname(os.path.abspath(os.path.expanduser(path)))
    with blaming(path):
        if isinstance(version := table.get("version"), int) and version > VERSION:
            raise refusal("version", f"is {version}, which needs a newer llamarunner")
        return specs_of(base, [_located(folder, each) for each in _FILE.check(table, "")["models"]])
