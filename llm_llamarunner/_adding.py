"""Fetches a model and tries it once, so that only models that work are listed."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from llamarunner import ModelError, OptionError
from llamarunner._loop.blocking import block_on
from llamarunner._models import resolve_with_companions
from llamarunner._models._names import FolderName, HubName, parse_name
from llamarunner.integrations._loading import FLAT_OPTIONS, BackgroundLoad, Loaded

from ._embedding import embed
from ._registry import Entry
from ._runners import recipe_of


def name_and_source(model: str) -> tuple[str, str | None]:
    """A short name for the model, and what finds it again from any folder if it is no file."""
    target = parse_name(model)
    if isinstance(target, Path):
        return target.stem, None
    suffix = f":{target.selector}" if target.selector else ""
    label = re.sub(r"\.gguf$|\*", "", suffix)
    if isinstance(target, FolderName):
        return target.path.resolve().name + label, f"{target.path}{suffix}"
    assert isinstance(target, HubName)
    return target.repo.partition("/")[2] + label, f"hf.co/{target.repo}{suffix}"


def _try(entry: Entry, loaded: Loaded) -> None:
    if entry.kind == "embedding":
        if entry.chat_template:
            raise OptionError("--chat-template is not for embedding models")
        embed(loaded.runner, entry, ["Hi"])
        return
    if entry.truncate or entry.pooling:
        raise OptionError("--truncate and --pooling are for embedding models; add --embedding")
    if not (entry.chat_template or loaded.info.chatTemplate):
        raise ModelError("the model has no chat template; give one with --chat-template")
    chat: Any = {"messages": [{"role": "user", "content": "Hi"}]}
    block_on(lambda: loaded.runner.formatChat(chat | {"chatTemplate": entry.chat_template}))


def completed(entry: Entry) -> Entry:
    """The entry with the model's files, and with what the model turns out to do."""
    FLAT_OPTIONS.check(entry.options, "")
    model, found, _ = resolve_with_companions(entry.model, progress=sys.stderr.isatty())
    projector = entry.projector or found
    entry = entry.model_copy(
        update={"model": str(model), "projector": projector and os.path.abspath(projector)}
    )
    loading = BackgroundLoad(recipe_of(entry, {}))
    try:
        loaded = loading.result()
        entry.modalities = list(loaded.info.modalities)
        if not loaded.info.canGenerate:
            entry.kind = "embedding"
        _try(entry, loaded)
    finally:
        block_on(loading.aclose)
    return entry
