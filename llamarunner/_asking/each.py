"""`ask_each`."""

import operator
import shutil
import sys
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from .._errors import InvalidStateError, LlamaError, refusal
from .in_order import InOrder
from .prompts import read_prompt, with_system
from .reply import Reply, failed
from .request import Request
from .runner import Runner
from .tools import tool_choice


def check_rows(rows: object) -> None:
    is_one_prompt = isinstance(rows, str | bytes | bytearray | Mapping)
    # A data frame would give its columns' names.
    if is_one_prompt or hasattr(rows, "columns") or not isinstance(rows, Iterable | AsyncIterable):
        raise refusal("rows", f"expected an iterable of prompts, got {type(rows).__name__}")


@contextmanager
def progress_bar(
    is_wanted: bool | None, total: int | None, done: int = 0
) -> Iterator[Callable[[], object]]:
    """Yields a function that advances the bar. `None` shows it on a terminal or in a notebook."""
    if is_wanted is None:
        is_wanted = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not is_wanted:
        yield bool
        return
    from tqdm import tqdm

    # Left to itself, it draws nothing on a terminal that reports no size, as a container's may.
    columns, lines = shutil.get_terminal_size()
    with tqdm(total=total, initial=done, unit="row", ncols=columns - 1, nrows=lines) as bar:
        yield bar.update


async def rows_at_once(runner: Runner) -> int:
    """Twice the slots, so that a row is ready whenever one comes free."""
    return 2 * (await runner.info()).context.nSeqMax


async def ask_each(
    runner: Runner, rows: Any, output: object, keywords: dict[str, Any], progress: bool | None
) -> AsyncGenerator[Reply[Any], None]:
    request, system = await Request.of(runner, output, keywords, {}), keywords.get("system")
    tool_choice(keywords.get("tool_choice", "auto"), ())
    # Raise an error that every row would have. With a deadline of 0, this computes nothing.
    await request.start(with_system(await read_prompt("?"), system), maxDurationMs=0).message()

    async def answer(row: object) -> Reply[Any]:
        try:
            only = request.start(with_system(await read_prompt(row), system), request.deadline())
            return await request.reply(await only.message(), [only])
        except InvalidStateError:
            raise
        except (LlamaError, OSError) as error:
            return failed(error)

    total = operator.length_hint(rows) or None
    with (
        InOrder(rows, answer, await rows_at_once(runner)) as replies,
        progress_bar(progress, total) as count,
    ):
        async for reply in replies:
            count()
            yield reply
