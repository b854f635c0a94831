"""A conversion's progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

from .._job import Job, LoadProgress


@contextmanager
def converting(job: Job, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes how much of `total` is done."""
    console = Console(stderr=True, quiet=not job.progress)
    with Progress(
        console=console, disable=not job.progress, redirect_stdout=False, redirect_stderr=False
    ) as bars:
        task = bars.add_task("Converting to GGUF", total=total)

        def reach(done: int) -> None:
            bars.update(task, completed=done)
            job.report(LoadProgress("convert", "", done, total))

        yield reach
