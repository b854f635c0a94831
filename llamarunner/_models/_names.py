"""Decides what a model's name refers to, without touching the network."""

import glob
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from .._errors import ModelError, refusal
from ._gguf_files import choose, complete_shards, is_pattern
from ._sources import ADAPTER_CONFIG, ADAPTER_WEIGHTS

_PART = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,95}"
_HUB_NAME = re.compile(
    rf"(?P<repo>{_PART}/{_PART})(?::(?P<selector>.+)|/(?P<file>.+\.gguf))?", re.IGNORECASE
)
_REVISION = re.compile(r"(?!.*\.\.)\w[\w.+/-]{0,255}")
ONLY_ON_THE_HUB = "applies only to a model that is named on the hub"
_HUB_ADDRESS = re.compile(
    rf"(?:https://)?(?:huggingface|hf)\.co/({_PART}/{_PART})"
    r"(?:/(?:blob|resolve|tree)/main)?(.*?)/?(?:\?download=true)?"
)


@dataclass(frozen=True)
class FolderName:
    path: Path
    selector: str | None


@dataclass(frozen=True)
class HubName:
    repo: str
    selector: str | None
    revision: str | None = None


def path_text(value: object, role: str) -> str:
    """`value` as text with `~` expanded. `role` names the argument in errors."""
    if not isinstance(value, str | os.PathLike):
        raise refusal(role, f"expected a str or a path, got {type(value).__name__}")
    text = os.fsdecode(value)
    if not text or "\0" in text:
        raise refusal(role, f"{text!r} is not a valid name")
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        raise refusal(role, f"{text!r} cannot be encoded as a file name") from None
    return os.path.expanduser(text)


def split_at_colon(text: str) -> tuple[str, str]:
    """What stands before and after the last colon, which is not a drive's. Both empty if none."""
    before, colon, after = text.rpartition(":")
    return (before, after) if colon and not after.startswith(("/", "\\")) else ("", "")


def parse_name(name: str | os.PathLike[str]) -> Path | FolderName | HubName:
    """A model file, a folder or a hub repository. What exists on disk wins over the hub."""
    text = path_text(name, "model")
    # Links are not resolved: shards find each other by name, and a link's target has another.
    if os.path.isdir(text):
        return FolderName(Path(text).absolute(), None)
    if os.path.exists(text):
        return complete_shards(Path(text).absolute())
    base, selector = split_at_colon(text)
    if os.path.isdir(base):
        return FolderName(Path(base).absolute(), selector or None)
    if os.path.isfile(base):
        raise ModelError(f"{base} is a file; ':{selector}' applies only to a folder or repository")
    matches = glob.glob(text, recursive=True) if is_pattern(text) else []
    if match := choose([each.replace(os.sep, "/") for each in matches], None, text):
        return complete_shards(Path(match[0]).absolute())
    if isinstance(name, str) and (hub_name := _parse_hub_name(text)):
        return hub_name
    if is_pattern(text):
        raise ModelError(f"no GGUF file matches {text}")
    if "://" in text:
        raise ModelError(f"cannot fetch {text}: name a model by its path or as owner/repo")
    looks_like_a_name = isinstance(name, str) and not (
        os.path.dirname(text) or _ends_like_a_file(text)
    )
    hint = "; a hub model is named owner/repo" if looks_like_a_name else ""
    raise ModelError(f"no such file or folder: {text}{hint}")


def short_name(name: str | os.PathLike[str]) -> str:
    """A hub model's name, or the last part of a path. It touches no file."""
    text = os.fsdecode(name)
    is_hub = isinstance(name, str) and not _ends_like_a_file(text) and _HUB_NAME.fullmatch(text)
    return text if is_hub else os.path.basename(os.path.abspath(text))


def at_revision(target: Path | FolderName | HubName, revision: object) -> HubName:
    if not isinstance(revision, str) or not _REVISION.fullmatch(revision):
        raise refusal("revision", f"expected a branch, a tag or a commit, got {revision!r:.100}")
    if not isinstance(target, HubName):
        raise refusal("revision", ONLY_ON_THE_HUB)
    return replace(target, revision=revision)


def is_peft_path(path: str | os.PathLike[str]) -> bool:
    text = os.path.expanduser(os.fsdecode(path))
    return os.path.isdir(text) or os.path.basename(text) in (ADAPTER_CONFIG, *ADAPTER_WEIGHTS)


def _parse_hub_name(text: str) -> HubName | None:
    if address := _HUB_ADDRESS.fullmatch(text):
        text = address[1] + unquote(address[2])
    elif os.path.isdir(text.partition("/")[0]):
        return None  # A mistyped "models/llama" is not worth telling the hub about.
    match = _HUB_NAME.fullmatch(text)
    if not match or (not address and _ends_like_a_file(text) and match["repo"] == text):
        return None
    return HubName(match["repo"], match["selector"] or match["file"])


def _ends_like_a_file(text: str) -> bool:
    return text.lower().endswith((".gguf", ".safetensors", ".bin"))
