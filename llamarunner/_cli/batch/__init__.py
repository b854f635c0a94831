"""`llamarunner batch`."""

import hashlib
import json
import sys
from typing import Annotated

import anyio
import typer

from ..._asking.each import progress_bar
from ..._errors import LlamaError, OptionError
from ..generation_flags import GenerationFlags
from ..model_flags import ModelFlags
from ..serve import report_server_log, require_server_extra
from ..terminal import is_terminal, note
from .answers import Batch
from .inputs import open_input
from .outputs import open_output
from .rows import Template


def _identity(*settings: object) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


def batch(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="The rows to answer: CSV, TSV, JSON lines or an OpenAI batch file; - is stdin.",
        ),
    ],
    model: ModelFlags,
    flags: GenerationFlags,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The file to write the results to, which lets an interrupted batch resume. The "
            "default is stdout.",
        ),
    ] = None,
    prompt: Annotated[
        str | None,
        typer.Option(
            "--prompt",
            "-p",
            metavar="TEXT",
            help="The prompt for each row, in which {name} stands for the row's value in the "
            "column of that name. The default is {prompt}.",
        ),
    ] = None,
    system: Annotated[
        str | None,
        typer.Option(
            "--system-prompt", "-sys", metavar="TEXT", help="The system message for every row."
        ),
    ] = None,
) -> None:
    """Answer every row of a file, and write the results in the same order.

    If a batch with -o is interrupted, run the same command again to resume it.
    """
    generation = flags.read()
    with open_input(file, Template(prompt)) as source:
        if source.holds_requests:
            if prompt is not None or system is not None:
                raise OptionError("an OpenAI batch file has its own messages; drop -p and -sys")
            require_server_extra("an OpenAI batch file")
            report_server_log(is_verbose=False)
        settings = _identity(model.model, prompt, system, generation.fields, generation.adapters)
        with open_output(output, source, settings) as results:
            if results.rows:
                note(f"going on after row {results.rows:,} of {source.count:,}")
            # The bar would be torn by rows that go to the same terminal.
            has_bar = is_terminal(sys.stderr) and (results.is_file or not is_terminal(sys.stdout))
            with progress_bar(has_bar, source.count, results.rows) as count:
                anyio.run(Batch(source, results, model, generation, system).run, count)
    if results.failures:
        raise LlamaError(
            f"{results.failures:,} of {results.rows:,} rows failed; each has its error"
        )
