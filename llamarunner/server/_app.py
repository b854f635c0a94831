"""The routes, and the ASGI app that holds them."""

import os
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route as StarletteRoute
from starlette.types import ASGIApp

from .._runner.runner import LlamaRunner
from . import _anthropic, _llama_server, _ollama, _openai, _playground
from ._http.endpoint import Endpoint, Route
from ._http.errors import HttpError
from ._http.events import WireFormat
from ._http.service import Service
from ._http.settings import MAX_BODY_BYTES, MAX_QUEUE, Settings
from ._pool.pool import ModelPool
from ._pool.served import Adapter, ServedModel
from ._pool.spec import ModelSpec

ROUTES = [*_openai.ROUTES, *_anthropic.ROUTES, *_ollama.ROUTES, *_llama_server.ROUTES]


async def _no_route(request: Request, _: Exception) -> Response:
    path = request.scope["path"][:100]
    return WireFormat().refusal(HttpError(404, f"there is no route {request.method} {path}"))


def route_to(endpoint_for: Callable[[Route], ASGIApp], settings: Settings) -> Starlette:
    routes = [
        StarletteRoute(path, endpoint_for(route), methods=[route.method])
        for route in (ROUTES + _playground.ROUTES if settings.webui else ROUTES)
        for path in route.paths.split()
    ]
    origins = list(settings.cors_origins)
    cors = Middleware(
        CORSMiddleware, origins, allow_methods=["GET", "POST", "DELETE"], allow_headers=["*"]
    )
    return Starlette(
        routes=[*routes, *(_playground.PAGE_ROUTES if settings.webui else ())],
        middleware=[cors] if origins else [],
        exception_handlers={404: _no_route, 405: _no_route},
    )


def build_app(service: Service) -> Starlette:
    return route_to(partial(Endpoint, service), service.settings)


def create_app(
    runner: LlamaRunner,
    *,
    alias: str | None = None,
    api_keys: Collection[str] = (),
    cors_origins: Collection[str] = (),
    adapters: Mapping[str, int] | None = None,
    slot_save_path: str | os.PathLike[str] | None = None,
    metrics: bool = False,
    max_body_bytes: int = MAX_BODY_BYTES,
    max_queue: int = MAX_QUEUE,
    webui: bool = True,
) -> Starlette:
    """An ASGI app with the routes of `llamarunner serve`, to run or to mount in another.

    The runner stays yours to initialize and close. While it has no model, requests get 503.
    `adapters` gives names to ids from `loadAdapter`, which then apply at scale 1. `webui` serves
    the playground. The other arguments are those of `llamarunner serve`, in docs/server.md.
    Raises `OptionError`.
    """
    settings = Settings(
        api_keys=api_keys,
        cors_origins=cors_origins,
        slot_save_path=None if slot_save_path is None else Path(slot_save_path),
        metrics=metrics,
        max_body_bytes=max_body_bytes,
        max_queue=max_queue,
        webui=webui,
    )
    model = ServedModel(ModelSpec(alias=alias), runner)
    model.adapters = [Adapter(number, name, 1.0) for name, number in (adapters or {}).items()]
    return build_app(Service(settings, ModelPool([model])))
