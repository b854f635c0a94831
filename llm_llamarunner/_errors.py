"""How failures reach the user of `llm`."""

import functools
import logging
from collections.abc import Iterator
from contextlib import contextmanager

import click
import llm

# Not under "llamarunner", whose logger is silent until a program sets it up.
log = logging.getLogger("llm.llamarunner")


class PluginError(click.ClickException, llm.ModelError):
    """A `ModelError` to Python callers, and one line without a traceback in every command."""


@functools.cache
def warn_once(message: str) -> None:
    log.warning("Warning: %s", message)


@contextmanager
def reporting_errors() -> Iterator[None]:
    from llamarunner import LlamaError

    try:
        yield
    except LlamaError as error:
        raise PluginError(str(error)) from error
