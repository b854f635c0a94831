"""The deployment that holds the models, behind the same app as `llamarunner serve`."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import anyio
import ray
from ray import serve
from ray.exceptions import ActorDiedError, ActorUnavailableError
from starlette.datastructures import MutableHeaders
from starlette.types import Message

from ..._host.cpus import default_thread_count
from ...server._app import build_app
from ...server._http.service import Service
from ...server._http.store import ResponseStore
from ...server._pool.pool import ModelPool, served_models
from ...types import LlamaModelOptions
from ._arguments import Arguments
from ._calls import HttpCall, replies_to
from ._reporting import MetricsMirror, log_through_serve, serve_logger

_GATEWAY_CHECK_SECONDS = 5


def options_within(resources: Mapping[str, float], options: LlamaModelOptions) -> LlamaModelOptions:
    """Ray only keeps accounts, so each replica would otherwise take the whole machine."""
    fitted = options.copy()
    context = fitted["context"] = options.get("context", {}).copy()
    cpus = max(1, int(resources.get("CPU", 0)))
    context.setdefault("nThreads", min(cpus, default_thread_count()))
    if not resources.get("GPU"):
        fitted.setdefault("nGpuLayers", 0)
    return fitted


async def _death_of(gateway: Any) -> None:
    """Ray lets a call run on after its caller has died."""
    with suppress(ActorDiedError):
        while True:
            await anyio.sleep(_GATEWAY_CHECK_SECONDS)
            with suppress(ActorUnavailableError):
                await gateway.__ray_ready__.remote()


class Model:
    async def __init__(self, arguments: Arguments) -> None:  # type: ignore[misc]  # Serve awaits it
        log_through_serve()
        resources = ray.get_runtime_context().get_assigned_resources()  # type: ignore[no-untyped-call]
        specs = [
            replace(spec, options=options_within(resources, spec.options))
            for spec in arguments.specs
        ]
        self._pool = ModelPool(
            served_models(specs),
            most_loaded=arguments.models_max,
            memory_mib=arguments.models_memory_mib,
            report=serve_logger.info,
        )
        await self._pool.start()
        self._loader = asyncio.create_task(self._pool.run())
        # The gateway has checked the key and the origin.
        settings = replace(arguments.settings, api_keys=(), cors_origins=(), metrics=True)
        service = Service(settings, self._pool)
        service.responses = ResponseStore(0)  # the next request may reach another replica
        self._app = build_app(service)
        self._name = serve.get_replica_context().replica_id.unique_id
        self._metrics = MetricsMirror()
        for model in self._pool.models:
            serve_logger.info(
                "Serving %s with nThreads %d.", model.name, model.info.context.nThreads
            )

    async def answer(self, call: HttpCall, gateway: Any) -> AsyncIterator[list[Message]]:
        async with aclosing(replies_to(call, self._app, partial(_death_of, gateway))) as replies:
            async for messages in replies:
                if messages[0]["type"] == "http.response.start":
                    MutableHeaders(scope=messages[0])["x-replica"] = self._name
                yield messages

    async def _get(self, path: str) -> str:
        replies = replies_to(HttpCall("GET", path), self._app)
        start, *rest = [message async for messages in replies for message in messages]
        text = b"".join(message["body"] for message in rest).decode()
        if start["status"] != 200:
            raise RuntimeError(f"the runner is not well: {text}")
        return text

    async def check_health(self) -> None:
        # First, because it waits while a dead worker is replaced, which /health would not.
        self._metrics.update(await self._get("/metrics"))
        await self._get("/health")

    async def __del__(self) -> None:
        if hasattr(self, "_loader"):
            self._loader.cancel()
            await self._pool.aclose()
