"""What the hub's cache and the conversion cache hold, and removing it."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub import CachedFileInfo, CachedRepoInfo, HFCacheInfo, constants, scan_cache_dir
from huggingface_hub.errors import CacheNotFound

from .._errors import ModelError
from . import _cache
from ._gguf_files import enumerate_names, is_pattern, role_of, selects, shard_names
from ._output import reporting_os_errors
from ._sources import folder_key


@dataclass
class Item:
    """What is listed as one row. It holds every cached revision."""

    source: str
    """A hub repository, or the key of a local folder that was converted."""
    part: str
    """A GGUF's file name, a conversion's type, or "safetensors"."""
    kind: str
    downloads: list[CachedFileInfo] = field(default_factory=list)
    conversions: list[Path] = field(default_factory=list)
    links: list[Path] = field(default_factory=list)
    """Entries of the hub's cache that point at somebody's own files."""

    @property
    def name(self) -> str:
        return f"{self.source}:{self.part}"

    @property
    def size(self) -> int:
        blobs = {file.blob_path: file.size_on_disk for file in self.downloads}
        return sum(blobs.values()) + sum(path.stat().st_size for path in self.conversions)


def _scan() -> HFCacheInfo | None:
    try:
        return scan_cache_dir(constants.HF_HUB_CACHE)
    except CacheNotFound:
        return None


def _downloads(repo: CachedRepoInfo) -> Iterator[Item]:
    items: dict[str, Item] = {}
    snapshots, blobs = ((repo.repo_path / name).resolve() for name in ("snapshots", "blobs"))
    for revision in repo.revisions:
        for file in revision.files:
            name = file.file_path.relative_to(revision.snapshot_path).as_posix()
            if name.lower().endswith(".gguf"):
                part = shard_names(name)[0]
            elif name.endswith(".safetensors"):
                part = "safetensors"
            else:
                continue
            if not file.file_path.parent.resolve().is_relative_to(snapshots):
                continue  # it lies in somebody's own folder, to which the cache only has a link
            kind = "source" if part == "safetensors" else role_of(part)
            item = items.setdefault(part, Item(repo.repo_id, part, kind))
            if file.file_path.is_symlink() and file.blob_path.parent.resolve() != blobs:
                item.links.append(file.file_path)
            else:
                item.downloads.append(file)
    return iter(items.values())


def _conversions() -> Iterator[Item]:
    by_name = defaultdict(list)
    for key, type_name, path in _cache.entries():
        source = key.removeprefix("hub/").replace("--", "/") if key.startswith("hub/") else key
        by_name[source, type_name].append(path)
    for (source, type_name), paths in by_name.items():
        yield Item(source, type_name, "conversion", conversions=paths)


def _models_in(hub: HFCacheInfo | None) -> list[CachedRepoInfo]:
    return [repo for repo in hub.repos if repo.repo_type == "model"] if hub else []


def _items(hub: HFCacheInfo | None) -> list[Item]:
    downloads = (item for repo in _models_in(hub) for item in _downloads(repo))
    return sorted([*downloads, *_conversions()], key=lambda item: item.name.lower())


def cached_items() -> list[Item]:
    with reporting_os_errors("list the caches"):
        return _items(_scan())


def _parse(name: str, sources: set[str]) -> tuple[str, str]:
    """A folder stands for its conversions, also after it has been deleted."""
    for source, part in ((name, ""), name.partition(":")[::2], name.rpartition(":")[::2]):
        if source in sources:
            return source, part
        if source and (key := folder_key(Path(os.path.expanduser(source)))) in sources:
            return key, part
    raise ModelError(f"{name} is not in the caches; `llamarunner list` shows what is")


def _named(name: str, part: str, items: list[Item]) -> list[Item]:
    matches = [item for item in items if item.part == part]
    if is_pattern(part):
        matches = [item for item in items if selects(part, item.part)]
    elif not matches:
        # As in `load`, a type means a model, and not the projector or draft head of that type.
        models = [item for item in items if role_of(f"{item.part}.gguf") == "model"]
        matches = [item for item in models if selects(part, item.part)]
    if len(matches) == 1 or (matches and is_pattern(part)):
        return matches
    problem = "could be any of" if matches else "is not in the caches, which have"
    raise ModelError(f"{name} {problem}: {enumerate_names([i.name for i in matches or items])}")


def remove(names: Sequence[str]) -> list[tuple[str, int]]:
    """Removes nothing unless every name is found. Returns the name and size of what went."""
    with reporting_os_errors("remove it"):
        hub = _scan()
        items = _items(hub)
        repos = {repo.repo_id: repo for repo in _models_in(hub)}
        chosen: dict[str, Item] = {}
        whole = set()
        for name in names:
            source, part = _parse(name, {item.source for item in items} | repos.keys())
            own = [item for item in items if item.source == source]
            if name.endswith(":"):
                raise ModelError(f"{name} names no file; leave out the colon to remove them all")
            chosen |= {item.name: item for item in (_named(name, part, own) if part else own)}
            if not part:
                whole.add(source)
        removed = [(item.name, item.size) for item in chosen.values()]
        for path in (path for item in chosen.values() for path in item.conversions):
            _cache.remove(path)
        for link in (link for item in chosen.values() for link in item.links):
            link.unlink()
        if hub:
            hub.delete_files(
                *(file for item in chosen.values() for file in item.downloads)
            ).execute()
        # Its small files go too. Deleting by commit would take a fork's, which has the same ones.
        for source in whole & repos.keys():
            folder = repos[source].repo_path
            with suppress(FileNotFoundError):
                (os.unlink if folder.is_symlink() else shutil.rmtree)(folder)
        return removed
