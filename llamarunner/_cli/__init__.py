"""The command line. docs/cli.md describes it.

A command is a function that Typer can read, whose parameters may also be groups of flags such as
`ModelFlags`. It raises `LlamaError` or `OSError`, and `main` makes that one line and a status.
"""

import asyncio
import sys
import warnings
from importlib.metadata import version
from typing import Annotated, Any

import typer

from .._errors import LlamaError, OptionError
from .._host.pipes import prepare_standard_streams
from .._host.signals import end_as_interrupted
from .batch import batch
from .caches import list_, rm
from .chat import chat
from .embed import embed
from .facts import inspect
from .flag_groups import expand_groups
from .help_layout import Command, Group
from .models import convert, pull, quantize
from .run import run
from .samplers import samplers
from .serve import serve
from .terminal import report, write

_FAILED, _MISUSED, _INTERRUPTED = 1, 2, 130
_COMMANDS = (run, chat, batch, embed, serve, samplers, pull, convert, quantize, inspect, list_, rm)


def _print_version(wanted: bool) -> None:
    if wanted:
        write(f"llamarunner {version('llamarunner')}\n")
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Run language models locally. `llamarunner COMMAND --help` lists a command's flags."""


def command_group() -> Any:
    application = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    application.callback(cls=Group)(_root)
    for command in _COMMANDS:
        application.command(command.__name__.rstrip("_"), cls=Command)(expand_groups(command))
    return typer.main.get_command(application)


def _report_warnings() -> None:
    seen: set[str] = set()

    def show(message: object, *details: object, **more: object) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            report("warning", message)

    warnings.showwarning = show


def _status(arguments: list[str]) -> int:
    try:
        return command_group().main(arguments, prog_name="llamarunner", standalone_mode=False) or 0
    except typer.TyperException as error:
        report("error", error.format_message())
        return _MISUSED
    except LlamaError as error:
        report("error", error)
        return _MISUSED if isinstance(error, OptionError) else _FAILED
    except OSError as error:
        reason = error.strerror or error
        report("error", f"{error.filename}: {reason}" if error.filename else reason)
        return _FAILED
    # On Python 3.10, Ctrl-C leaves anyio.run as a cancellation.
    except (KeyboardInterrupt, asyncio.CancelledError):
        return _INTERRUPTED


def main() -> int:
    _report_warnings()
    prepare_standard_streams()
    status = _status(sys.argv[1:] or ["--help"])
    if status == _INTERRUPTED:
        end_as_interrupted()
    return status
