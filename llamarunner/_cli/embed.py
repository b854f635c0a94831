"""`llamarunner embed`."""

import json
from typing import Annotated, Any

import typer

from .._errors import ContextOverflowError, LlamaError, OptionError, reworded
from ..types import LlamaPooling
from .generation_flags import refuse_several
from .input_flags import read_input
from .model_flags import ModelFlags
from .terminal import write

_AT_ONCE = 256


def embed(
    model: ModelFlags,
    prompts: Annotated[
        list[str] | None,
        typer.Option("--prompt", "-p", metavar="TEXT", help="A text to embed. Repeatable."),
    ] = None,
    file: Annotated[
        str | None,
        typer.Option(
            "--file",
            "-f",
            metavar="FILE",
            help="A file with one text to embed on each line. Without -p or -f, stdin is read.",
        ),
    ] = None,
    pooling: Annotated[
        LlamaPooling | None,
        typer.Option(
            help="How the vectors of a text's tokens are combined into one. The default is the "
            "model's own method. `none` works only in Python."
        ),
    ] = None,
    prompt_name: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Which of the model's own prompts to put before each text, such as `query`. The "
            "default is the model's default prompt, if it has one. An empty name means none.",
        ),
    ] = None,
    no_normalize: Annotated[
        bool, typer.Option("--no-normalize", help="Do not scale vectors to length 1.")
    ] = False,
    truncate: Annotated[
        bool,
        typer.Option(
            "--truncate", help="Shorten a text that is too long for the model, instead of failing."
        ),
    ] = False,
) -> None:
    """Compute an embedding vector for each text.

    Prints one line of JSON for each, with the keys `text` and `embedding`.
    """
    refuse_several({"--prompt": prompts, "--file": file})
    texts = prompts or [line for line in read_input(file).split("\n") if line.strip()]
    if pooling == "none":
        raise OptionError("--pooling: none gives no vector for a text; use Python's embed")
    options: Any = {"pooling": pooling, "truncate": truncate}
    options["normalize"] = False if no_normalize else None
    options["promptName"] = prompt_name
    with model.load_blocking([]) as runner:
        for first in range(0, len(texts), _AT_ONCE):
            batch = texts[first : first + _AT_ONCE]
            try:
                vectors = runner.embed(options | {"inputs": batch})
            except LlamaError as error:
                raise _naming_the_text(error, first) from error
            for text, vector in zip(batch, vectors, strict=True):
                # By way of text, a 32-bit float keeps only the digits that it has.
                numbers = [float(digits) for digits in vector.astype(str)]
                write(json.dumps({"text": text, "embedding": numbers}) + "\n")


def _naming_the_text(error: LlamaError, first: int) -> LlamaError:
    path = error.path or ""
    if not path.startswith("inputs["):
        return error
    number = first + int(path.removeprefix("inputs[").removesuffix("]")) + 1
    advice = " (see --truncate)" if isinstance(error, ContextOverflowError) else ""
    return reworded(error, f"text {number}{str(error).removeprefix(path)}{advice}")
