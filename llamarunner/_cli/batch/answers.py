"""Answers the rows that the output lacks, and outlives the worker that runs the model."""

from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing
from itertools import islice
from typing import Any

from ..._errors import WorkerCrashedError
from ..._runner.runner import LlamaRunner
from ..generation_flags import Generation
from ..model_flags import ModelFlags
from ..terminal import note
from .inputs import InputFile
from .openai_requests import answer_requests
from .outputs import Output
from .rows import Answer, Row

_TRIES = 3


async def _answer_prompts(
    runner: LlamaRunner, rows: Iterator[Row], keywords: dict[str, Any]
) -> AsyncGenerator[Answer, None]:
    started: deque[Row] = deque()

    def prompts() -> Iterator[Any]:
        for row in rows:
            started.append(row)
            yield row.prompt  # a bad row has none, so it fails at once and in its place

    async for reply in runner.ask_each(prompts(), progress=False, **keywords):
        row = started.popleft()
        fault = row.fault or reply.error
        result = {
            "response": None if reply.finish_reason is None else reply.text,
            "finish_reason": reply.finish_reason,
            "error": f"line {row.line}: {fault}" if fault else None,
        }
        yield Answer(row, result, isinstance(fault, WorkerCrashedError))


class Batch:
    """After a crash the next row runs alone, so that a row fails only for crashes of its own."""

    def __init__(
        self,
        source: InputFile,
        output: Output,
        model: ModelFlags,
        generation: Generation,
        system: str | None,
    ) -> None:
        self._source, self._output, self._model = source, output, model
        self._generation, self._system = generation, system
        self._crashes = 0  # since the last row was written
        self._gave_up_last_row = False

    async def run(self, count: Callable[[], object]) -> None:
        while self._output.rows < self._source.count:
            try:
                # A runner restarts its worker only a few times a minute, so take a new one.
                async with await self._model.load(self._generation.adapters) as runner:
                    while self._output.rows < self._source.count:
                        await self._answer_some(runner, count)
            except WorkerCrashedError as error:
                self._crashes += 1
                if self._crashes == _TRIES:
                    stopped = f"stopped before row {self._output.rows + 1:,}"
                    raise WorkerCrashedError(f"{stopped}, as workers keep dying: {error}") from None
                note(f"the worker died; trying row {self._output.rows + 1:,} again")

    async def _answer_some(self, runner: LlamaRunner, count: Callable[[], object]) -> None:
        done = self._output.rows
        rows = islice(self._source.rows(), done, done + 1 if self._crashes else None)
        if self._source.holds_requests:
            answers = answer_requests(runner, rows, self._model, self._generation)
        else:
            keywords = self._generation.keywords() | {"system": self._system}
            answers = _answer_prompts(runner, rows, keywords)
        async with aclosing(answers):
            async for row, result, has_crashed in answers:
                # If the row before killed its workers too, the model is the likelier cause.
                if has_crashed and (self._crashes < _TRIES - 1 or self._gave_up_last_row):
                    error = result["error"]
                    raise WorkerCrashedError(error if isinstance(error, str) else error["message"])
                self._output.add(self._source.carried(row) | result)
                self._crashes, self._gave_up_last_row = 0, has_crashed
                count()
