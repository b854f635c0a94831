"""The HTTP server on many machines, as a Ray Serve application. docs/ray.md describes it."""

from importlib.util import find_spec

if find_spec("ray") is None:
    raise ModuleNotFoundError("this needs ray: install llamarunner's ray extra", name="ray")

from ._application import build_app

__all__ = ["build_app"]
