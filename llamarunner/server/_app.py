"""The routes, and the ASGI app that holds them."""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from .._runner import LlamaRunner
from ._anthropic import count_tokens, create_message
from ._http.bodies import error_response
from ._http.endpoint import Endpoint, Handler
from ._http.errors import HttpError
from ._http.service import Adapter, Service
from ._http.settings import MAX_BODY_BYTES, MAX_QUEUE, Settings
from ._llama_server import adapters, facts, scoring, slots, templates, tokens
from ._llama_server.completion import complete
from ._llama_server.infill import infill
from ._llama_server.metrics import metrics
from ._openai import chat, completions, embeddings
from ._openai.responses import respond

ROUTES: list[tuple[str, str, Handler]] = [
    ("POST", "/v1/chat/completions /chat/completions", chat.complete_chat),
    ("POST", "/v1/completions", completions.complete_text),
    ("POST", "/v1/responses /responses", respond),
    ("POST", "/v1/messages", create_message),
    ("POST", "/v1/messages/count_tokens", count_tokens),
    ("POST", "/completion /completions", complete),
    ("POST", "/infill", infill),
    ("POST", "/v1/embeddings", embeddings.embed),
    ("POST", "/embedding /embeddings", scoring.embed),
    ("POST", "/v1/rerank /v1/reranking /rerank /reranking", scoring.rerank),
    ("POST", "/tokenize", tokens.tokenize),
    ("POST", "/detokenize", tokens.detokenize),
    ("POST", "/apply-template", templates.apply_template),
    ("GET", "/lora-adapters", adapters.list_adapters),
    ("POST", "/lora-adapters", adapters.scale_adapters),
    ("GET", "/slots", slots.list_slots),
    ("POST", "/slots/{id}", slots.act_on_slot),
    ("GET", "/health /v1/health", facts.health),
    ("GET", "/props", facts.properties),
    ("GET", "/v1/models /models", facts.models),
    ("GET", "/v1/models/{id:path}", facts.model),
    ("GET", "/metrics", metrics),
]


async def _no_route(request: Request, _: Exception) -> Response:
    path = request.scope["path"][:100]
    return error_response(HttpError(404, f"there is no route {request.method} {path}"))


def route_to(endpoint_for: Callable[[Handler, bool], ASGIApp], settings: Settings) -> Starlette:
    """`endpoint_for` gets each route's handler, and whether it is open to clients without a key."""
    routes = [
        Route(path, endpoint_for(handle, handle is facts.health), methods=[method])
        for method, paths, handle in ROUTES
        for path in paths.split()
    ]
    origins = list(settings.cors_origins)
    cors = Middleware(CORSMiddleware, origins, allow_methods=["GET", "POST"], allow_headers=["*"])
    return Starlette(
        routes=routes,
        middleware=[cors] if origins else [],
        exception_handlers={404: _no_route, 405: _no_route},
    )


def build_app(service: Service) -> Starlette:
    return route_to(
        lambda handle, is_open: Endpoint(service, handle, is_open=is_open), service.settings
    )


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
) -> Starlette:
    """An ASGI app with the routes of `llamarunner serve`, to run or to mount in another.

    The runner stays yours to initialize and close. While it has no model, requests get 503.
    `adapters` gives names to ids from `loadAdapter`, which then apply at scale 1. The other
    arguments are those of `llamarunner serve`, in docs/server.md. Raises `OptionError`.
    """
    settings = Settings(
        alias=alias,
        api_keys=api_keys,
        cors_origins=cors_origins,
        slot_save_path=None if slot_save_path is None else Path(slot_save_path),
        metrics=metrics,
        max_body_bytes=max_body_bytes,
        max_queue=max_queue,
    )
    service = Service(settings, runner)
    service.adapters = [Adapter(number, name, 1.0) for name, number in (adapters or {}).items()]
    return build_app(service)
