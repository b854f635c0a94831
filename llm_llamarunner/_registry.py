"""The file of added models. Later releases must keep reading version 1."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import llm
import pydantic

from ._errors import PluginError, reporting_errors

VERSION = 1
PREFIX = "llamarunner/"
_NAME = re.compile(r"\w[\w.:+@-]{0,199}")


class Entry(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", defer_build=True)

    model: str = pydantic.Field(min_length=1)
    source: str | None = None
    kind: Literal["chat", "embedding"] = "chat"
    projector: str | None = None
    modalities: list[Literal["image", "audio"]] = []
    chat_template: str | None = None
    pooling: Literal["mean", "cls", "last"] | None = None
    truncate: bool = False
    sandbox: bool = False
    options: dict[str, Any] = {}


class _File(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", defer_build=True)

    version: int = pydantic.Field(VERSION, ge=1)
    models: dict[str, Entry]


def path() -> Path:
    folder: Path = llm.user_dir()  # type: ignore[no-untyped-call]
    return folder / "llamarunner.json"


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise PluginError(f"{name!r} cannot be a model's name: use letters, digits and _ . : + @ -")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    unique = dict(pairs)
    if len(unique) < len(pairs):
        raise ValueError("a key is repeated")
    return unique


def _parse(data: bytes, name: str) -> Any:
    try:
        return json.loads(data.decode(), object_pairs_hook=_unique_keys)
    except (ValueError, RecursionError):
        # The reader that knows what editors save, and explains faults, costs an import.
        from llamarunner._fields.decoding import decode_text, parse_json

        with reporting_errors():
            return parse_json(decode_text(data, name), name)


def read() -> dict[str, Entry]:
    file = path()
    try:
        data = file.read_bytes()
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise PluginError(f"cannot read {file}: {error.strerror}") from error
    if not data.strip():
        return {}
    content = _parse(data, str(file))
    if not isinstance(content, dict):
        raise PluginError(f'{file}: expected an object with "version" and "models"')
    if isinstance(version := content.get("version"), int) and version > VERSION:
        raise PluginError(f"{file} has version {version}, which needs a newer llamarunner")
    try:
        entries = _File.model_validate(content).models
        for name in entries:
            check_name(name)
    except pydantic.ValidationError as error:
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise PluginError(f"{file}: {'; '.join(faults)}") from None
    except PluginError as error:
        raise PluginError(f"{file}: {error}") from None
    return entries


@contextmanager
def changing() -> Iterator[dict[str, Entry]]:
    """Yields the entries, and saves them. A file that cannot be read is left as it is."""
    import filelock

    from llamarunner._host.files import write_atomically

    file = path()
    try:
        with filelock.FileLock(f"{file}.lock"):
            entries = read()
            yield entries
            models = {
                name: each.model_dump(exclude_defaults=True) for name, each in entries.items()
            }
            text = json.dumps({"version": VERSION, "models": models}, indent=2)
            write_atomically(file, f"{text}\n".encode(), mode=0o666)
    except OSError as error:
        raise PluginError(f"cannot write {file}: {error.strerror}") from error
