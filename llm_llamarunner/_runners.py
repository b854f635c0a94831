"""One runner for each model in use, however many objects `llm` makes for that model."""

import os
import threading
from typing import Any

from llamarunner._runner.load import Recipe
from llamarunner.integrations._loading import FLAT_OPTIONS, BackgroundLoad, flat_recipe

from ._registry import Entry

_lock = threading.Lock()
# By process too: a forked child cannot use its parent's runners.
_loadings: dict[tuple[int, str], tuple[Recipe, BackgroundLoad]] = {}


def _expanded(path: str | None) -> str | None:
    return path and os.path.expanduser(path)


def recipe_of(entry: Entry, overrides: dict[str, Any]) -> Recipe:
    model, projector = entry.model, _expanded(entry.projector)
    if entry.source and not os.path.exists(os.path.expanduser(model)):
        # A cache has been cleared. Loading the source brings its own projector back too.
        model = entry.source
        projector = projector if projector and os.path.exists(projector) else None
    options = FLAT_OPTIONS.check(entry.options, "options") | FLAT_OPTIONS.check(overrides, "")
    return flat_recipe(model, options, projector=projector, sandbox=entry.sandbox)


def loading_of(model_id: str, entry: Entry, overrides: dict[str, Any]) -> BackgroundLoad:
    """Other settings replace the runner. The old one is freed when its replies have ended."""
    recipe = recipe_of(entry, overrides)
    key = os.getpid(), model_id
    with _lock:
        if key not in _loadings or _loadings[key][0] != recipe or _loadings[key][1].has_failed:
            _loadings[key] = recipe, BackgroundLoad(recipe)
        return _loadings[key][1]
