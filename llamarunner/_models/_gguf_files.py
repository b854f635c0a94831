"""Picks one model, with its shards and its companions, from a list of file names."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from .._errors import ModelError

Role = Literal["model", "projector", "draft head", "other"]

_SHARD = re.compile(r"(.*)-(\d{5})-of-(\d{5})(\.gguf)", re.IGNORECASE | re.DOTALL)
_TYPE_WORD = re.compile(
    r"(?<![a-z0-9])(?:(?:ud|i1)-)?"
    r"(?:[it]?q\d(?:_[a-z0-9]{1,3})*|bf16|fp?16|fp?32|(?:mx|nv)fp4(?:_moe)?)(?![a-z0-9])"
)
# A draft head is a few layers that guess ahead from a model's own hidden states.
_HEAD_WORD = re.compile(r"(?<![a-z0-9])(?:mtp|eagle3|dflash|dspark)(?![a-z0-9])")
_DEFAULT_TYPES = ("q4_k_m", "q8_0")  # llama.cpp's choice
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


def role_of(name: str) -> Role:
    folder, _, name = name.lower().rpartition("/")
    # Models that were quantized with an importance matrix may be named after it, but have a type.
    is_matrix = name.startswith("imatrix") or ("imatrix" in name and not _TYPE_WORD.search(name))
    if is_matrix or name.startswith((".", "tokenizer-", "vocoder-")) or not name.endswith(".gguf"):
        return "other"
    if "mmproj" in name:
        return "projector"
    is_head = _HEAD_WORD.match(name) or (_HEAD_WORD.fullmatch(folder) and _HEAD_WORD.search(name))
    return "draft head" if is_head else "model"


def _with_role(files: Iterable[str], role: Role) -> list[str]:
    return sorted({shard_names(name)[0] for name in files if role_of(name) == role})


def list_models(files: Iterable[str]) -> list[str]:
    """The first shard of each model among `files`."""
    return _with_role(files, "model")


def choose(files: Iterable[str], selector: str | None, where: str) -> list[str] | None:
    """The shards of the one model that `selector` matches, or None if it matches none."""
    files = list(files)
    models = list_models(files)
    matches = _default(models) if selector is None else _matching(models, selector)
    if not matches and (not models or names_a_file(selector or "")):
        matches = _matching(_unusual_models(files), selector or "*")
    if len(matches) > 1:
        matching = f" matching '{selector}'" if selector else ""
        raise ModelError(
            f"{where} has {len(matches)} models{matching}; "
            f"choose one by file name or :TYPE: {enumerate_names(matches)}"
        )
    return shard_names(matches[0]) if matches else None


def _unusual_models(files: list[str]) -> list[str]:
    """Files that only look like companions, if somebody names them or there is nothing else."""
    others = _with_role(files, "other")
    return _with_role(files, "draft head") + [
        name
        for name in others
        if re.fullmatch(r"(?!\.|imatrix).*(?<!\.imatrix)\.gguf", _base_name(name).lower())
    ]


def _matching(models: list[str], selector: str) -> list[str]:
    if selector in models:
        return [selector]
    matches = [first for first in models if selects(selector, first)]
    if names_a_file(selector):
        return matches
    # A type can exist in several forms, of which the plainest is meant.
    is_variant: list[Callable[[str], object]] = [_HEAD_WORD.search, re.compile(r"\bud-").search]
    for test in is_variant:
        matches = [name for name in matches if not test(name.lower())] or matches
    whole = [name for name in matches if not _SHARD.fullmatch(name)]
    return whole if whole and len(set(map(_stem, matches))) == 1 else matches


def _default(models: list[str]) -> list[str]:
    """The usual quantization, if the files are of one model. Different models have no default."""
    families = [_family(name) for name in models]
    for type_name in _DEFAULT_TYPES:
        if matches := _matching(models, type_name):
            return matches if families.count(_family(matches[0])) > len(models) / 2 else models
    return models


def choose_projector(files: Iterable[str], model: str) -> str | None:
    """The mmproj that is named after `model`, or else that can belong to no other model."""
    files = list(files)
    beside = [name for name in files if name.rpartition("/")[0] == model.rpartition("/")[0]]
    if "/" in model and _with_role(beside, "projector"):
        files = beside
    projectors = _with_role(files, "projector")
    matches = [name for name in projectors if _family(name) == _family(model)]
    if not matches and all(
        len(set(map(_family, names))) == 1 for names in (projectors, list_models(files))
    ):
        matches = projectors
    preferred = (name for kind in _PROJECTOR_TYPES for name in matches if selects(kind, name))
    return next(preferred, matches[0] if matches else None)


def unclaimed_projectors(files: Iterable[str]) -> list[str]:
    """Those that `choose_projector` gives to no model, so that they could be any model's."""
    files = list(files)
    claimed = filter(None, (choose_projector(files, model) for model in list_models(files)))
    families = set(map(_family, claimed))
    return [name for name in _with_role(files, "projector") if _family(name) not in families]


def choose_draft_head(files: list[str], model: str) -> str | None:
    heads = _with_role(files, "draft head")
    if len(set(map(_family, list_models(files)))) > 1:
        heads = [name for name in heads if _family(name) == _family(model)]
    preferred = (name for name in heads if selects("q8_0", name))
    return next(preferred, heads[0] if heads else None) if role_of(model) == "model" else None


def _stem(name: str) -> str:
    name = _base_name(name).lower()
    return shard[1] if (shard := _SHARD.fullmatch(name)) else name.removesuffix(".gguf")


def _family(name: str) -> str:
    """What a model's quantizations and companions have in common in their names."""
    words = _HEAD_WORD.sub("", _TYPE_WORD.sub("", _stem(name)))
    return re.sub(r"mmproj|imat(rix)?|[^a-z0-9]", "", words)


def enumerate_names(names: list[str]) -> str:
    rest = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def selects(selector: str, first_shard: str) -> bool:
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
