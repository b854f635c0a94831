"""Picks one model, with all its shards, from a list of file names."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from .._errors import ModelError

_SHARD = re.compile(r"(.*)-(\d{5})-of-(\d{5})(\.gguf)", re.IGNORECASE | re.DOTALL)
# GGUFs that sit beside a model: projectors, importance matrices and hidden files.
_COMPANION = re.compile(r"mmproj|^imatrix|\.imatrix\.gguf$|^\.", re.IGNORECASE)
_TYPE_WORD = re.compile(
    r"(?<![a-z0-9])(?:ud-)?(?:[it]?q\d(?:_[a-z0-9]{1,2})*|bf16|fp?16|fp?32)(?![a-z0-9])"
)
_PROJECTOR_TYPES = ("f16", "bf16", "q8_0", "f32")  # the best first
_MOST_LISTED = 40


def is_pattern(text: str) -> bool:
    return any(character in text for character in "*?[")


def names_a_file(selector: str) -> bool:
    """Whether the text after the colon is a file name or glob, as opposed to a type."""
    return is_pattern(selector) or selector.lower().endswith(".gguf")


def shard_names(name: str) -> list[str]:
    """Every file of the model that `name` belongs to, in order."""
    match = _SHARD.fullmatch(name)
    if not match or not 1 <= int(match[2]) <= int(match[3]):
        return [name]
    stem, _, count, suffix = match.groups()
    return [f"{stem}-{index:05}-of-{count}{suffix}" for index in range(1, int(count) + 1)]


def complete_shards(path: Path) -> Path:
    """The first shard of the model at `path`, once all of them are known to exist."""
    shards = [path.with_name(name) for name in shard_names(path.name)]
    for shard in shards:
        if not shard.exists():
            raise ModelError(f"no such file: {shard}, one of the model's {len(shards)} shards")
    return shards[0]


def list_models(files: Iterable[str]) -> list[str]:
    """The first shard of each model among `files`."""
    return sorted(
        {
            shard_names(name)[0]
            for name in files
            if name.lower().endswith(".gguf") and not _COMPANION.search(_base_name(name))
        }
    )


def choose(files: Iterable[str], selector: str | None, where: str) -> list[str] | None:
    """The shards of the one model that `selector` matches, or None if it matches none."""
    matches = list_models(files)
    if selector in matches:
        matches = [selector]
    elif selector is not None:
        matches = [first for first in matches if _selects(selector, first)]
    if len(matches) > 1:
        matching = f" matching '{selector}'" if selector else ""
        raise ModelError(
            f"{where} has {len(matches)} models{matching}; "
            f"choose one by file name or :TYPE: {enumerate_names(matches)}"
        )
    return shard_names(matches[0]) if matches else None


def choose_projector(files: Iterable[str], model: str) -> str | None:
    """The mmproj that is named after `model`, or else that can belong to no other model."""
    files = list(files)
    projectors = sorted(
        name for name in files if re.fullmatch(r"(?!\.).*mmproj.*\.gguf", _base_name(name).lower())
    )
    matches = [name for name in projectors if _family(name) == _family(model)]
    if not matches and all(
        len(set(map(_family, names))) == 1 for names in (projectors, list_models(files))
    ):
        matches = projectors
    preferred = (name for kind in _PROJECTOR_TYPES for name in matches if _selects(kind, name))
    return next(preferred, matches[0] if matches else None)


def _family(name: str) -> str:
    """What a model's quantizations and projectors have in common in their names."""
    name = _base_name(name).lower()
    stem = shard[1] if (shard := _SHARD.fullmatch(name)) else name.removesuffix(".gguf")
    return re.sub(r"mmproj|[^a-z0-9]", "", _TYPE_WORD.sub("", stem))


def enumerate_names(names: list[str]) -> str:
    rest = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def _selects(selector: str, first_shard: str) -> bool:
    selector, first_shard = selector.lower(), first_shard.lower()
    if names_a_file(selector):
        return any(
            name == selector or fnmatchcase(name, selector)
            for shard in shard_names(first_shard)
            for name in (shard, _base_name(shard))
        )
    # A whole word, so that F16 is not BF16 and Q4_K is not Q4_K_M. Some publishers write FP16.
    word = f"fp?{selector[1:]}" if selector in ("f16", "f32") else re.escape(selector)
    return re.search(rf"(?<![a-z0-9]){word}(?![a-z0-9_])", first_shard) is not None


def _base_name(name: str) -> str:
    return name.rpartition("/")[2]
