"""An HTTP server for OpenAI's, Anthropic's, Ollama's and llama-server's clients: docs/server.md."""

try:
    from ._app import create_app
    from ._transport import transport
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] not in ("httpx2", "starlette", "prometheus_client"):
        raise
    raise ModuleNotFoundError(
        f"the server needs {error.name}: install llamarunner's server extra", name=error.name
    ) from error

__all__ = ["create_app", "transport"]
