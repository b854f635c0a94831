"""A set of model files, wherever they are, and the local kind of it: a folder."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from .._errors import ModelError

WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"
ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
# The files besides the weights that every conversion reads, if the source has them. The names of
# the folders in the conversion cache depend on this list, so add none to it.
DESCRIPTION_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "preprocessor_config.json",
    "modules.json",
    "sentence_bert_config.json",
    "1_Pooling/config.json",
    WEIGHTS_INDEX,
)


class MissingFilesError(ModelError):
    """This source lacks the files, though another revision may have them."""


class DownloadError(ModelError):
    """The hub lists a file, but did not give it."""


class ModelFiles(Protocol):
    label: str
    """The name for messages."""
    key: str
    """The name for the conversion cache, the same for all revisions."""
    files: list[str]
    """Relative paths, with forward slashes."""

    def fetch(self, names: Sequence[str]) -> Path:
        """A local folder in which `names` exist."""

    def remote_tensor_names(self, name: str) -> list[str] | None:
        """What a safetensors file holds, without downloading it. None if it is on disk."""

    def revision(self, inputs: Sequence[str]) -> str:
        """Changes whenever the weights, the `DESCRIPTION_FILES` or these other `inputs` do."""


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.label = str(path)
        self.key = folder_key(path)
        # One level down is where publishers keep shards; any deeper and "~" would take minutes.
        entries = [*path.iterdir(), *path.glob("[!.]*/*")]
        self.files = sorted(
            entry.relative_to(path).as_posix() for entry in entries if os.path.isfile(entry)
        )

    def fetch(self, names: Sequence[str]) -> Path:
        return self._path

    def remote_tensor_names(self, name: str) -> list[str] | None:
        return None

    def revision(self, inputs: Sequence[str]) -> str:
        parts = []
        for name in self.files:
            if name in DESCRIPTION_FILES:
                parts += [name.encode(), (self._path / name).read_bytes()]
            elif name in inputs or (name.endswith(".safetensors") and "/" not in name):
                # Hashing gigabytes on every load would cost more than the load.
                status = (self._path / name).stat()
                parts += [os.fsencode(name), f"{status.st_size} {status.st_mtime_ns}".encode()]
        return digest(parts)


def folder_key(path: Path) -> str:
    real = path.resolve()
    readable_name = re.sub(r"[^A-Za-z0-9_.-]", "_", real.name)[:64]
    return f"local/{readable_name}-{digest([os.fsencode(real)])}"


def fetch_required(source: ModelFiles, names: Sequence[str]) -> Path:
    for name in names:
        if name not in source.files:
            raise MissingFilesError(f"{source.label} is incomplete: it lacks {name}")
    return source.fetch(names)


def digest(parts: Sequence[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]
