"""`llamarunner serve`."""

import gc
import ipaddress
import logging
import os
import socket
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import anyio
import typer

from .._decoding import parse_json
from .._errors import LlamaError
from .._input_files import read_text
from .._options.rules import JsonObject
from .._runner import LlamaRunner
from .generation_flags import Generation, GenerationFlags
from .model_flags import MODEL_HELP, ModelFlags
from .terminal import note, report

if TYPE_CHECKING:
    from ..server._http.service import Service
    from ..server._http.settings import Settings


def _flag(help: str, *names: str, panel: str = "Server", **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **more)


@dataclass
class _ServedModel(ModelFlags):
    model: Annotated[
        str, _flag(MODEL_HELP, "--model", "-m", "--hf-repo", "-hf", panel="Model", metavar="MODEL")
    ]
    # Commands written for llama-server have these, and what they turn on needs no flag here.
    embeddings: Annotated[bool, _flag("", "--embeddings", "--embedding", hidden=True)] = False
    reranking: Annotated[bool, _flag("", "--reranking", "--rerank", hidden=True)] = False
    jinja: Annotated[bool, _flag("", "--jinja", hidden=True)] = False
    slots: Annotated[bool, _flag("", "--slots", hidden=True)] = False
    no_warmup: Annotated[bool, _flag("", "--no-warmup", hidden=True)] = False
    no_webui: Annotated[bool, _flag("", "--no-webui", "--no-ui", hidden=True)] = False


def _split(lists: list[str] | None) -> list[str]:
    return [item for given in lists or () for item in given.split(",")]


@dataclass
class _ServerFlags:
    host: Annotated[str, _flag("An address, or a Unix socket's path.")] = "127.0.0.1"
    port: Annotated[int, _flag("0 picks a free one.", min=0, max=65535)] = 8080
    alias: Annotated[
        str | None, _flag("The model's name in replies.", "--alias", "-a", metavar="NAME")
    ] = None
    api_key: Annotated[
        list[str] | None,
        _flag("Require one of these keys.", metavar="KEY,...", envvar="LLAMA_API_KEY"),
    ] = None
    api_key_file: Annotated[str | None, _flag("More keys, one a line.", metavar="FILE")] = None
    cors_origins: Annotated[
        list[str] | None, _flag("Let pages from these in; * is any.", metavar="ORIGIN,...")
    ] = None
    metrics: Annotated[bool, _flag("Serve /metrics.", "--metrics")] = False
    slot_save_path: Annotated[Path | None, _flag("Where slots are saved.", metavar="FOLDER")] = None
    pooling: Annotated[
        Literal["mean", "cls", "last", "none", "rank"] | None,
        _flag("Instead of the model's, for embeddings."),
    ] = None
    chat_template_file: Annotated[
        str | None, _flag("Jinja, instead of the model's.", metavar="FILE")
    ] = None
    chat_template_kwargs: Annotated[
        str, _flag("Variables for the template.", metavar="JSON", show_default=False)
    ] = "{}"
    context_shift: Annotated[
        bool, _flag("Forget old tokens when the context is full.", "--context-shift")
    ] = False
    drop_old_turns: Annotated[
        bool, _flag("Leave a long chat's oldest turns out of its prompt.", "--drop-old-turns")
    ] = False
    max_body_mib: Annotated[int, _flag("The largest request.", min=1, max=1024)] = 32
    max_queue: Annotated[int, _flag("How many requests may wait.", min=0, max=2048)] = 256
    drain_seconds: Annotated[int, _flag("How long requests get after SIGTERM.", min=0)] = 30

    def _keys(self) -> list[str]:
        from ..server._http.settings import keys_in_file

        if (path := self.api_key_file) is None:
            return _split(self.api_key)
        return _split(self.api_key) + keys_in_file(read_text(path), path, "--api-key-file")

    def settings(self, model: str) -> "Settings":
        from ..server._http.settings import Settings

        arguments = parse_json(self.chat_template_kwargs, "--chat-template-kwargs")
        template_file = self.chat_template_file
        return Settings(
            alias=self.alias,
            model_path=model,
            api_keys=self._keys(),
            cors_origins=_split(self.cors_origins),
            slot_save_path=self.slot_save_path,
            metrics=self.metrics,
            max_body_bytes=self.max_body_mib * 2**20,
            max_queue=self.max_queue,
            pooling=None if self.pooling == "rank" else self.pooling,
            chat_template=None if template_file is None else read_text(template_file),
            drops_old_turns=self.drop_old_turns,
            template_arguments=JsonObject().check(arguments, "--chat-template-kwargs"),
            defaults={"context_overflow": "shift"} if self.context_shift else {},
        )


class _Reporter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        report(record.levelname.lower(), self.format(record))


def report_server_log(*, is_verbose: bool) -> None:
    for name in ("llamarunner.server", "uvicorn"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [_Reporter()], False
        logger.setLevel(logging.INFO if is_verbose else logging.WARNING)


def _announce(listener: socket.socket, *, has_keys: bool) -> None:
    if listener.family == socket.AF_UNIX:
        note(f"listening on {os.path.abspath(listener.getsockname())}")
        return
    address, port = listener.getsockname()[:2]
    note(f"listening on http://{f'[{address}]' if ':' in address else address}:{port}")
    if not has_keys and not ipaddress.ip_address(address).is_loopback:
        report("warning", "anyone who can reach this address can use the model; see --api-key")


def require_server_extra(purpose: str) -> None:
    for module in ("starlette", "uvicorn", "prometheus_client"):
        if find_spec(module) is None:
            raise LlamaError(f"{purpose} needs {module}: install llamarunner's server extra")


def service_for(settings: "Settings", generation: Generation) -> "Service":
    """The generation flags become the defaults of its requests."""
    from ..server._http.service import Adapter, Service

    service, fields = Service(settings), dict(generation.fields)
    uses = zip(fields.pop("lora", ()), generation.adapters, strict=True)
    service.adapters = [Adapter(use["id"], path, use["scale"]) for use, path in uses]
    settings.defaults |= fields
    return service


def serve(model: _ServedModel, server: _ServerFlags, flags: GenerationFlags) -> None:
    """Serve OpenAI's, Anthropic's and llama-server's APIs. Generation flags become defaults."""
    require_server_extra("the server")
    from ..server._hosting import host, listening

    generation = flags.read()
    service = service_for(server.settings(model.model), generation)
    report_server_log(is_verbose=model.verbose)

    async def load() -> LlamaRunner:
        runner = await model.load(generation.adapters)
        gc.freeze()  # otherwise each full collection holds the loop while it walks every module
        note(f"loaded {model.model}")
        return runner

    with listening(server.host, server.port) as listener:
        _announce(listener, has_keys=bool(service.settings.api_keys))
        anyio.run(host, service, listener, load, server.drain_seconds)
