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

from .._errors import LlamaError, refusal
from .._fields.input_files import read_text
from .generation_flags import GenerationFlags
from .model_flags import naming_flags
from .served_models import ServedModelFlags
from .terminal import note, report

if TYPE_CHECKING:
    from ..server._http.settings import Settings


def _flag(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Server", **more)


@dataclass
class _IgnoredFlags:
    """Commands written for llama-server have these, and they choose nothing that matters here."""

    embeddings: Annotated[bool, _flag("", "--embeddings", "--embedding", hidden=True)] = False
    reranking: Annotated[bool, _flag("", "--reranking", "--rerank", hidden=True)] = False
    jinja: Annotated[bool, _flag("", "--jinja", hidden=True)] = False
    no_jinja: Annotated[bool, _flag("", "--no-jinja", hidden=True)] = False
    slots: Annotated[bool, _flag("", "--slots", hidden=True)] = False
    backend_sampling: Annotated[
        bool, _flag("", "--backend-sampling", "--backend_sampling", hidden=True)
    ] = False
    no_cache_idle_slots: Annotated[bool, _flag("", "--no-cache-idle-slots", hidden=True)] = False
    no_warmup: Annotated[bool, _flag("", "--no-warmup", hidden=True)] = False
    cont_batching: Annotated[bool, _flag("", "--cont-batching", "-cb", hidden=True)] = False
    kv_unified: Annotated[bool, _flag("", "--kv-unified", "-kvu", hidden=True)] = False


def _split(lists: list[str] | None) -> list[str]:
    return [item for given in lists or () for item in given.split(",")]


@dataclass
class _ServerFlags:
    host: Annotated[
        str, _flag("The address to listen on, several with commas, or a Unix socket's path.")
    ] = "127.0.0.1"
    port: Annotated[int, _flag("The port to listen on. 0 picks a free one.", min=0, max=65535)] = (
        8080
    )
    api_key: Annotated[
        list[str] | None,
        _flag(
            "Require clients to send one of these keys.", metavar="KEY,...", envvar="LLAMA_API_KEY"
        ),
    ] = None
    api_key_file: Annotated[
        str | None,
        _flag(
            "A file of API keys, one on each line.", metavar="FILE", envvar="LLAMA_ARG_API_KEY_FILE"
        ),
    ] = None
    cors_origins: Annotated[
        list[str] | None,
        _flag(
            "Let web pages from these origins call the server. * allows any.", metavar="ORIGIN,..."
        ),
    ] = None
    no_webui: Annotated[
        bool, _flag("Do not serve the playground page at /.", "--no-webui", "--no-ui")
    ] = False
    metrics: Annotated[bool, _flag("Serve Prometheus metrics at /metrics.", "--metrics")] = False
    no_slots: Annotated[
        bool, _flag("Do not list the cached conversations at /slots.", "--no-slots")
    ] = False
    offline: Annotated[
        bool, _flag("Use only models that are already on this machine.", "--offline")
    ] = False
    slot_save_path: Annotated[
        Path | None,
        _flag(
            "Let clients save and restore a conversation's cache in this folder.", metavar="FOLDER"
        ),
    ] = None
    reasoning_format: Annotated[
        Literal["auto", "deepseek", "deepseek-legacy", "none"],
        _flag(
            "Where chat replies put reasoning: in reasoning_content (auto, deepseek), "
            "in the content (none), or in both (deepseek-legacy)."
        ),
    ] = "auto"
    max_body_mib: Annotated[
        int, _flag("Refuse a request larger than this many MiB.", min=1, max=1024)
    ] = 32
    max_queue: Annotated[
        int, _flag("How many requests may wait for one model.", min=0, max=2048)
    ] = 256
    drain_seconds: Annotated[
        int, _flag("How long running requests may go on after SIGTERM or Ctrl-C.", min=0)
    ] = 30

    def _keys(self) -> list[str]:
        from ..server._http.settings import keys_in_file

        if (path := self.api_key_file) is None:
            return _split(self.api_key)
        return _split(self.api_key) + keys_in_file(read_text(path), path, "--api-key-file")

    def settings(self, *, is_verbose: bool) -> "Settings":
        from ..server._http.settings import Settings

        return Settings(
            api_keys=self._keys(),
            cors_origins=_split(self.cors_origins),
            slot_save_path=self.slot_save_path,
            metrics=self.metrics,
            max_body_bytes=self.max_body_mib * 2**20,
            max_queue=self.max_queue,
            reasoning_format=self.reasoning_format,
            lists_slots=not self.no_slots,
            is_verbose=is_verbose,
            webui=not self.no_webui,
            host_names=[name.strip(" []").lower() for name in self.host.split(",")],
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
    if isinstance(listener.getsockname(), str):
        note(f"listening on {os.path.abspath(listener.getsockname())}")
        return
    address, port = listener.getsockname()[:2]
    note(f"listening on http://{f'[{address}]' if ':' in address else address}:{port}")
    if not has_keys and not ipaddress.ip_address(address).is_loopback:
        report("warning", "anyone who can reach this address can use the model; see --api-key")


def require_server_extra(purpose: str) -> None:
    for module in ("starlette", "uvicorn", "prometheus_client", "lark"):
        if find_spec(module) is None:
            raise LlamaError(f"{purpose} needs {module}: install llamarunner's server extra")


def serve(
    models: ServedModelFlags, server: _ServerFlags, flags: GenerationFlags, ignored: _IgnoredFlags
) -> None:
    """Serve models to OpenAI's, Anthropic's, Ollama's and llama-server's clients.

    Open the printed address in a browser for the playground.
    Generation and sampling flags apply to requests that do not set their own.
    """
    require_server_extra("the server")
    # Whoever set one for llama-server expects keys and prompts to be encrypted.
    for name in filter(os.environ.get, ("LLAMA_ARG_SSL_KEY_FILE", "LLAMA_ARG_SSL_CERT_FILE")):
        raise refusal(name, "the server has no TLS; unset it, and put a reverse proxy in front")
    from ..server._hosting import host, listening
    from ..server._http.service import Service
    from ..server._pool.pool import ModelPool, served_models

    if server.offline:
        os.environ["HF_HUB_OFFLINE"] = "1"
    specs = models.specs(flags.read())
    with naming_flags():
        served = served_models(specs)
    pool = ModelPool(
        served, most_loaded=models.models_max, memory_mib=models.models_memory, report=note
    )
    service = Service(server.settings(is_verbose=models.verbose), pool)
    report_server_log(is_verbose=models.verbose)
    models.start_logging()

    async def start() -> None:
        with naming_flags():
            await pool.start()
        gc.freeze()  # otherwise each full collection holds the loop while it walks every module

    with listening(server.host, server.port) as listeners:
        for listener in listeners:
            _announce(listener, has_keys=bool(service.settings.api_keys))
        anyio.run(host, service, listeners, start, server.drain_seconds)
