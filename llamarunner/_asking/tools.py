"""The tools of a chat, and one round of calls to them."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias, cast

import anyio
import anyio.to_thread
import msgspec

from .._errors import OptionError, ToolError, refusal
from .._options import tables
from .._options.messages import EitherSpelling
from .._options.rules import hint
from .._tracing import tool_span

_CANCELLED = "Error: the call was cancelled before it finished. It may have taken effect."

_logger = logging.getLogger("llamarunner.tools")


@dataclass(frozen=True)
class ToolCall:
    """A call that the model wants to make, as `on_tool_call` sees it."""

    name: str
    arguments: dict[str, Any]
    """As the model wrote them, before they are converted to the function's types."""
    id: str


Verdict: TypeAlias = bool | str | None
Hook: TypeAlias = Callable[[ToolCall], Verdict | Awaitable[Verdict]]


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Mapping[str, Any]
    run: Callable[[str], Awaitable[str]]
    """From the arguments' JSON to the result's text."""

    def offer(self) -> dict[str, Any]:
        described = ("name", "description", "parameters")
        return {"function": {key: getattr(self, key) for key in described}}


def tool_choice(given: object, names: Collection[str]) -> object:
    """The option `toolChoice`, from a mode, a tool's name, or OpenAI's way to name one."""
    if given in ("auto", "none") or (given == "required" and names):
        return given
    if isinstance(given, Mapping) and isinstance(function := given.get("function"), Mapping):
        given = function.get("name")
    if not isinstance(given, str):
        raise refusal("tool_choice", 'expected "auto", "none", "required", or one of the tools')
    if not names:
        raise refusal("tool_choice", "asks for a call, but there are no tools")
    if given not in names:
        raise refusal("tool_choice", f"there is no tool {given:.100}{hint(given, names)}")
    return {"function": {"name": given}}


async def call_off_loop(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """A plain function may block, so it gets a thread, which cancelling leaves to finish alone."""
    call = partial(function, *arguments, **keywords)
    if inspect.iscoroutinefunction(function):
        return await call()
    # With the shared limiter, tools that wait would hold up other chats' tools, and loading.
    own = anyio.CapacityLimiter(1)
    result = await anyio.to_thread.run_sync(call, abandon_on_cancel=True, limiter=own)
    return await result if inspect.isawaitable(result) else result


async def _refusal(hook: Hook | None, call: Mapping[str, Any]) -> str | None:
    if hook is None:
        return None
    function = call["function"]
    shown = ToolCall(function["name"], msgspec.json.decode(function["arguments"]), call["id"])
    verdict = await call_off_loop(hook, shown)
    if isinstance(verdict, str):
        return f"The call was refused: {verdict}"
    return None if verdict is None or verdict else "The call was refused."


def _as_content(text: str) -> str:
    """Check a tool's result: one too long for a message would make every later turn fail."""
    try:
        checked = tables.LlamaChatMessage.check({"role": "tool", "content": text}, "result")
    except OptionError as error:
        raise ToolError(error) from error
    return cast(str, checked["content"])


class Calls:
    """The calls of one reply. At every moment, `results` answers each of them."""

    def __init__(self, calls: list[dict[str, Any]], tools: Mapping[str, Tool]) -> None:
        self._tools = tools
        self._calls = calls
        self._refusals: list[str | None] = []
        self.results = [
            EitherSpelling(
                role="tool",
                content=_CANCELLED,
                toolCallId=each["id"],
                name=each["function"]["name"],
            )
            for each in calls
        ]

    async def review(self, hook: Hook | None) -> None:
        """One at a time and before any runs, since the hook may ask a person."""
        self._refusals = [await _refusal(hook, call) for call in self._calls]

    async def run(self) -> None:
        exits: list[BaseException] = []

        async def run_one(function: Mapping[str, str], result: dict[str, Any]) -> None:
            try:
                await self._run(function, result)
            except (SystemExit, KeyboardInterrupt) as error:  # raised below, outside a group
                exits.append(error)
                tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            for call, reason, result in zip(self._calls, self._refusals, self.results, strict=True):
                if reason is None:
                    tasks.start_soon(run_one, call["function"], result)
                else:
                    result["content"] = reason
        if exits:
            raise exits[0]

    async def _run(self, function: Mapping[str, str], result: dict[str, Any]) -> None:
        name = function["name"]
        try:
            with tool_span(function, result):
                if name not in self._tools:
                    raise ToolError(f"there is no tool {name}{hint(name, self._tools)}")
                result["content"] = _as_content(await self._tools[name].run(function["arguments"]))
        except ToolError as error:
            result["content"] = f"Error: {error!s:.10000}"
        except Exception as error:
            _logger.exception("the tool %s failed", name)
            result["content"] = f"Error: the tool failed with {type(error).__name__}."
