"""The deployment that clients reach.

Ray's proxy picks a replica before it reads the body, so only a step after it can route by content.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import ray
from ray.serve.handle import DeploymentHandle
from starlette.types import ASGIApp

from ..._errors import OptionError, refusal
from ..._fields.input_files import read_text
from ...server._app import route_to
from ...server._http.settings import Settings, keys_in_file
from ._arguments import key_file_in_environment, keys_in_environment
from ._calls import HttpCall
from ._relay import Ask, Relay
from ._reporting import log_through_serve


def _keys_here(path: str | None) -> list[str]:
    if path is None:
        return keys_in_environment()
    try:
        text = read_text(path)
    except (OSError, OptionError) as error:
        raise refusal("api_key_file", f"cannot read {path}: {error}") from error
    return keys_in_environment() + keys_in_file(text, path, "api_key_file")


def gateway_app(ask: Ask, settings: Settings, key_file: str | None) -> ASGIApp:
    key_file = key_file or key_file_in_environment()
    settings = replace(settings, api_keys=[*settings.api_keys, *_keys_here(key_file)])
    return route_to(partial(Relay, ask, settings), settings)


class Gateway:
    def __init__(
        self, models: DeploymentHandle[Any], settings: Settings, key_file: str | None
    ) -> None:
        log_through_serve()
        self._models = models
        self._actor = ray.get_runtime_context().current_actor
        self._gateway_app = gateway_app(self._ask, settings, key_file)

    def __serve_build_asgi_app__(self) -> ASGIApp:
        return self._gateway_app

    def _ask(self, call: HttpCall, conversation: str) -> Any:
        models = self._models.options(method_name="answer", stream=True, session_id=conversation)
        return models.remote(call, self._actor)
