"""`llamarunner pull`, `convert` and `quantize`."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from rich.console import Console

from .. import _models
from .._errors import OptionError
from .._host.files import discard_drafts
from .._host.signals import result_of
from .model_flags import MODEL_HELP, ModelOption, one_model
from .terminal import is_terminal, write_text

_T = TypeVar("_T")
Model = Annotated[str | None, typer.Argument(metavar="MODEL", help=MODEL_HELP)]


def _interruptibly(work: Callable[[], _T]) -> _T:
    """The engine's quantizer cannot be stopped, so Ctrl-C leaves it to end with the process."""
    outcome: Future[_T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    try:
        threading.Thread(target=run, daemon=True).start()
        return result_of(outcome)
    except KeyboardInterrupt:
        discard_drafts()
        raise


def find(model: str) -> Path:
    return _interruptibly(partial(_models.resolve_model, model, progress=is_terminal(sys.stderr)))


def pull(
    model: Model = None,
    no_mmproj: Annotated[
        bool,
        typer.Option(
            "--no-mmproj", help="Do not download the projector, which is only for images or audio."
        ),
    ] = False,
    named: ModelOption = None,
) -> None:
    """Download a model, convert it if needed, and print the path of its GGUF file.

    Also downloads its projector (for images or audio) and draft head (for speculative decoding).
    """
    fetch = partial(
        _models.resolve_with_companions,
        one_model(model, named),
        projector=not no_mmproj,
        draft=True,
        progress=is_terminal(sys.stderr),
    )
    write_text(f"{_interruptibly(fetch)[0]}\n")


def convert(
    model: Model = None,
    *,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The GGUF file to write.")
    ],
    quantize: Annotated[
        str | None,
        typer.Option(
            metavar="TYPE",
            help="The type of the weights, such as F16, Q8_0 or Q4_K_M. The default is Q8_0, or "
            "F16 for an encoder model.",
        ),
    ] = None,
    named: ModelOption = None,
) -> None:
    """Convert a safetensors model or a PEFT adapter to a GGUF file."""
    model, progress = one_model(model, named), is_terminal(sys.stderr)
    work = partial(_models.convert_model, model, output, quantize=quantize, progress=progress)
    write_text(f"{_interruptibly(work)}\n")


def quantize(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="The GGUF file to read.")],
    destination: Annotated[
        str, typer.Argument(metavar="DESTINATION", help="The GGUF file to write.")
    ],
    type: Annotated[
        str | None,
        typer.Argument(metavar="TYPE", help="The new type of the weights, such as Q8_0 or Q4_K_M."),
    ] = None,
    allow_requantize: Annotated[
        bool,
        typer.Option(
            "--allow-requantize",
            help="Accept a SOURCE that is already quantized, at some cost in quality.",
        ),
    ] = False,
    threads: Annotated[
        int | None,
        typer.Option(
            "--threads",
            "-t",
            metavar="N",
            help="How many threads to use. The default is the number of physical cores available.",
        ),
    ] = None,
    named: ModelOption = None,
) -> None:
    """Write a smaller copy of a GGUF file, with fewer bits for each weight.

    SOURCE can also be given with -m.
    """
    given = [each for each in (named, source, destination, type) if each is not None]
    if len(given) != 3:
        raise OptionError("expected SOURCE DESTINATION TYPE, or -m SOURCE DESTINATION TYPE")
    work = partial(_models.quantize, *given, allow_requantize=allow_requantize, threads=threads)
    with Console(stderr=True, quiet=not is_terminal(sys.stderr)).status(
        "Quantizing", spinner="line"
    ):
        written = _interruptibly(work)
    write_text(f"{written}\n")
