"""One admitted request, and what its handler may use."""

import os
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import cached_property, partial
from typing import Any, TypeVar

from starlette.requests import Request

from ..._loop.preparation import run_on_thread
from ..._runner.runner import LlamaRunner
from ...types import LlamaInfo
from .._pool.served import ServedModel
from .._pool.spec import ModelSpec
from .events import Events
from .fields import TEXT, Fields
from .origins import has_foreign_host
from .service import Service

T = TypeVar("T")


class Exchange:
    runner: LlamaRunner
    """After `open_model`."""

    def __init__(self, service: Service, request: Request, events: Events, caller: str) -> None:
        self.service = service
        self.settings = service.settings
        self.request = request
        self.events = events
        self.caller = caller
        """Whose caches, slots and stored responses it may use: see `check_key`."""
        self.json: Any = {}
        self.is_large = False
        self.streams = False
        self.arrived = time.monotonic()
        self.load_seconds = 0.0
        self.replaced_parts: set[int] = set()
        """Content parts that a note replaced, by the hashes of their paths, which can be long."""
        self.held = AsyncExitStack()
        """The model, which is let go when the handler returns, however slowly the client reads."""

    async def read(self, reader: Callable[["Exchange"], T]) -> T:
        """Runs code that walks the body: on a thread, if the body is large."""
        return await run_on_thread(partial(reader, self)) if self.is_large else reader(self)

    @cached_property
    def body(self) -> Fields:
        body = Fields(self.json)
        body.pick("model", "cache_salt")
        return body

    @property
    def asked_name(self) -> object:
        """A request that has no object for a body names its model in the query."""
        named = self.json.get("model") if isinstance(self.json, dict) else None
        return named or self.request.query_params.get("model")

    @cached_property
    def model(self) -> ServedModel:
        return self.service.pool.only or self.service.pool.named(self.asked_name)

    @cached_property
    def hides_paths(self) -> bool:
        return has_foreign_host(self.request, self.settings)

    def name_of(self, model: ServedModel) -> str:
        return model.bare_name if self.hides_paths else model.name

    @property
    def model_name(self) -> str:
        return self.name_of(self.model)

    def shown_path(self, path: str) -> str:
        return os.path.basename(os.path.normpath(path)) if path and self.hides_paths else path

    async def open_model(self) -> None:
        """Waits until the model is loaded, and keeps it so until the handler returns."""
        salt = self.json.get("cache_salt") if isinstance(self.json, dict) else None
        scope = self.caller if salt is None else f"{self.caller}:{TEXT.check(salt, 'cache_salt')}"
        if self.request.method == "POST":
            self.held.enter_context(self.service.admitting(1, self.model))
        began = time.monotonic()
        runner = await self.held.enter_async_context(self.service.pool.using(self.model))
        self.runner = runner.scoped(scope) if scope else runner
        self.load_seconds = time.monotonic() - began

    @property
    def spec(self) -> ModelSpec:
        return self.model.spec

    @property
    def info(self) -> LlamaInfo:
        return self.model.info

    @property
    def capacity(self) -> int:
        """The most choices that one request may ask for."""
        return self.service.capacity_of(self.model)

    @property
    def build(self) -> str:
        return f"llamarunner-{self.info.system.engineCommit[:9]}"

    def log_unread_fields(self) -> None:
        if "body" in vars(self):
            self.service.log_ignored(self.body.unread)
