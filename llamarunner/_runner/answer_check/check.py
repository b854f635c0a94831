"""Checks a finished answer against a schema that its grammar could not enforce in full.

A schema can make any validator run for ever, or use all memory, and a thread cannot be stopped. So
the validator gets a process, which has limits.
"""

from subprocess import PIPE
from typing import Any

import anyio
import anyio.to_thread
import msgspec
from anyio.lowlevel import RunVar

from ..._backends.call import Call, Reply
from ..._backends.interface import Backend, Channel
from ..._errors import LlamaError, OptionError, refusal
from ..._host.helpers import helper_command, helper_environment
from ..._host.processes import Helper, violent_end
from ..._options.private_keys import COMPILED_KEY, READ_BY_CALLER
from ...types import LlamaChatResponse

_MOST_BYTES = 2**30
_MOST_CPU_SECONDS = 3
_MOST_SECONDS = 60
_MOST_PROCESSES = 4
_places = RunVar[anyio.Semaphore]("places for validators")


class _Fault(msgspec.Struct):
    keyword: list[str | int]  # its place in the schema
    value: list[str | int]  # the place in the answer
    reason: str


def _spelled(start: str, steps: list[str | int]) -> str:
    return start + "".join(f"[{s}]" if isinstance(s, int) else f".{s[:100]}" for s in steps)


def _start_validator() -> Helper:
    return Helper(
        [*helper_command("validator"), str(_MOST_BYTES), str(_MOST_CPU_SECONDS)],
        memory_bytes=_MOST_BYTES,
        cpu_seconds=_MOST_CPU_SECONDS,
        env=helper_environment(),
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
    )


async def _validate(job: bytes) -> tuple[int, bytes, bytes]:
    """In a thread, because not every event loop can run a process."""
    started: list[Helper] = []
    is_wanted = True

    def run() -> tuple[int, bytes, bytes]:
        with _start_validator() as process:
            started.append(process)
            output, complaints = process.communicate(job if is_wanted else b"")
        return process.returncode, output, complaints

    try:
        return await anyio.to_thread.run_sync(run, abandon_on_cancel=True)
    finally:
        is_wanted = False
        for process in started:
            process.kill()


async def _first_fault(schema: bytes, answer: str) -> _Fault | None:
    if (places := _places.get(None)) is None:
        _places.set(places := anyio.Semaphore(_MOST_PROCESSES))
    try:
        async with places:
            with anyio.move_on_after(_MOST_SECONDS) as waiting:
                job = msgspec.json.encode([msgspec.Raw(schema), answer])
                status, output, complaints = await _validate(job)
    except OSError as error:
        raise LlamaError(f"cannot start the check of the answer: {error}") from error
    if waiting.cancelled_caught or violent_end(status):
        raise refusal("jsonSchema", "checking the answer against it takes too much time or memory")
    if status:
        reason = complaints.decode(errors="replace").strip().rpartition("\n")[2]
        raise LlamaError(f"the check of the answer failed: {reason:.300}")
    fault: _Fault | None = msgspec.json.decode(output, type=_Fault | None)
    return fault


class AnswerCheck:
    """Made before the options are validated, which may happen on a thread."""

    def __init__(self) -> None:
        self._schema = b""

    @property
    def is_needed(self) -> bool:
        return bool(self._schema)

    def learn(self, options: dict[str, Any]) -> None:
        """From canonical options."""
        schema = options.get("jsonSchema")
        if not schema or options.get("strictSchema", True) or READ_BY_CALLER in schema:
            return
        from ..._options.schemas import is_partial

        if is_partial(schema):
            given = {key: value for key, value in schema.items() if key != COMPILED_KEY}
            self._schema = msgspec.json.encode(given)

    async def run(self, answer: str) -> None:
        if fault := await _first_fault(self._schema, answer):
            path = _spelled("jsonSchema", fault.keyword)
            raise OptionError(
                f"{path}: could not be enforced, and {_spelled('answer', fault.value)} breaks it: "
                f"{fault.reason}",
                path=path,
                details={"answer": answer},
            )


class CheckedCall(Call):
    """A stream's call. In place of the last chunk of an answer that is wrong, it raises."""

    def __init__(self, channel: Channel, owner: Backend, check: AnswerCheck) -> None:
        super().__init__(channel, owner)
        self._check = check
        self._pieces: list[str] = []

    async def next(self) -> Reply | None:
        reply = await super().next()
        if reply and not reply.blob and self._check.is_needed:
            chunk: LlamaChatResponse = reply.decode(LlamaChatResponse)
            if chunk.phase == "generation":
                self._pieces.append(chunk.piece)
            if chunk.finishReason == "eos":
                await self._check.run("".join(self._pieces))
        return reply
