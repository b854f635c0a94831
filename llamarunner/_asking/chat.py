"""A conversation that keeps its history and runs its tools."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias, overload

from typing_extensions import TypeForm, Unpack

from .._errors import InvalidStateError, LlamaError, refusal
from .._loop.preparation import run_on_thread
from .._options.rules import Integer
from .functions import function_tool
from .keywords import AskOptions, ask_keywords
from .mcp_tools import McpSession, mcp_tools
from .pending import PendingReply
from .prompts import Message, Messages, Picture, Prompt, plain_messages, read_prompt, with_system
from .reply import Value
from .request import Request, Round, Steps
from .runner import Runner
from .tools import Calls, Hook, Tool, tool_choice

ToolSource: TypeAlias = Callable[..., Any] | McpSession
Images: TypeAlias = str | Picture | Sequence[str | Picture]

MAX_ROUNDS = 8


class Asker(ABC):
    """`ask`, as a runner and a chat both have it."""

    @abstractmethod
    def _chat(self) -> "Chat": ...

    @overload
    def ask(
        self,
        prompt: Prompt,
        *,
        output: TypeForm[Value] = ...,
        images: Images = (),
        **options: Unpack[AskOptions],
    ) -> PendingReply[Value]: ...
    @overload
    def ask(
        self, prompt: Prompt, *, output: object, images: Images = (), **options: Unpack[AskOptions]
    ) -> PendingReply[Any]: ...
    def ask(
        self,
        prompt: Prompt,
        *,
        output: object = None,
        images: Images = (),
        **options: Unpack[AskOptions],
    ) -> PendingReply[Any]:
        """Ask the model. Await the result for a `Reply`, or iterate it for the answer's text.

        Args:
            prompt: Text; a list of texts, pictures and content parts; or messages.
            output: The type of `reply.value`: anything that pydantic or msgspec can describe, a
                compiled pattern, or a JSON Schema. The model can write nothing else.
            images: Pictures to go with the prompt, as bytes, paths or Pillow images.
            **options: `system`, `max_tokens`, `temperature`, `seed` and the rest of `AskOptions`.

        Raises:
            OptionError: An argument is wrong.
            ContextOverflowError: The prompt does not fit the context.

        Example:
            >>> reply = await runner.ask("Name three birds.", output=list[str], temperature=0.2)
            >>> async for text in runner.ask("Tell a story."):
            ...     print(text, end="")
        """
        turn = self._chat()._turn  # noqa: SLF001
        return PendingReply(partial(turn, prompt, images, output, ask_keywords(options)))


def tool_sources(tools: object) -> list[ToolSource]:
    is_one = callable(tools) or isinstance(tools, McpSession) or not isinstance(tools, Iterable)
    sources: list[Any] = [tools] if is_one else list(tools)  # type: ignore[call-overload]
    for at, each in enumerate(sources):
        if not callable(each) and not isinstance(each, McpSession):
            reason = f"expected a function or an MCP session, got {type(each).__name__}"
            raise refusal(f"tools[{at}]", reason)
    return sources


def _joined(history: Messages, said: dict[str, Any]) -> Messages:
    """Add a reply to the history, merging it into a last assistant message that it continues."""
    last = history[-1]
    if last["role"] != "assistant" or last.get("toolCalls") or last.get("tool_calls"):
        return [*history, said]
    whole = type(said)(last | said)
    start = last.get("content") or ""
    start = start if isinstance(start, str) else "".join(part["text"] for part in start)
    whole["content"] = start + said["content"]
    return [*history[:-1], whole]


class Chat(Asker):
    """A conversation, made by `runner.chat`. Each `ask` is one turn, and they go one at a time.

    A turn that fails or is cancelled is left out of `messages`, unless its tools had started. Then
    the question, the calls and their results stay, so that the model knows what was done.
    """

    messages: Messages
    """The whole history, as plain data. Between turns you may change it."""

    def __init__(
        self,
        runner: Runner,
        *,
        messages: Sequence[Message] = (),
        tools: ToolSource | Iterable[ToolSource] = (),
        on_tool_call: Hook | None = None,
        max_rounds: int = MAX_ROUNDS,
        **options: Unpack[AskOptions],
    ) -> None:
        if on_tool_call is not None and not callable(on_tool_call):
            raise refusal("on_tool_call", f"expected a function, got {type(on_tool_call).__name__}")
        self._runner = runner
        self._defaults = {"drop_old_turns": True} | ask_keywords(options)
        self.messages = with_system(
            plain_messages(messages, "messages"), self._defaults.pop("system", None)
        )
        self._sources = tool_sources(tools)
        self._functions: dict[int, Tool] = {}
        self._hook = on_tool_call
        self._max_rounds: int = Integer(1, 2**31 - 1).check(max_rounds, "max_rounds")
        self._is_answering = False

    def __repr__(self) -> str:
        return f"<Chat of {len(self.messages)} messages>"

    def _chat(self) -> "Chat":
        return self

    async def _tools(self) -> list[Tool]:
        """An MCP server is asked at each turn, because its tools can change."""
        tools = []
        for at, source in enumerate(self._sources):
            if isinstance(source, McpSession):
                tools += await mcp_tools(source, f"tools[{at}]")
                continue
            if at not in self._functions:
                describe = partial(function_tool, source, f"tools[{at}]")
                self._functions[at] = await run_on_thread(describe)
            tools.append(self._functions[at])
        return tools

    def _first_choice(self, given: dict[str, Any], names: Collection[str]) -> object:
        choice = (self._defaults | given).get("tool_choice", "auto")
        # Two bound methods are equal, but not the same object.
        named = (tool.name for at, tool in self._functions.items() if self._sources[at] == choice)
        return tool_choice(next(named, choice), names)

    async def _turn(
        self, prompt: object, images: object, output: object, given: dict[str, Any], streams: bool
    ) -> Steps:
        if self._is_answering:
            raise InvalidStateError("the chat is still answering; finish that turn first")
        self._is_answering = True
        rounds: list[Round] = []
        try:
            request = await Request.of(self._runner, output, given, self._defaults)
            deadline, tools = request.deadline(), await self._tools()
            offers, by_name = [tool.offer() for tool in tools], {tool.name: tool for tool in tools}
            history = [*self.messages, *await read_prompt(prompt, images)]
            history = with_system(history, given.get("system"))
            gap, choice = "", self._first_choice(given, by_name)
            while True:
                rounds.append(
                    request.start(
                        history, deadline, streams=streams, tools=offers, toolChoice=choice
                    )
                )
                choice = "auto"  # or a model that must call could never answer
                while text := await rounds[-1].next_text():
                    yield gap + text
                    gap = ""
                said = await rounds[-1].message()
                history = _joined(history, said)
                if "toolCalls" not in said:
                    break
                gap = gap or ("\n\n" if said["content"] else "")
                history += await self._run_calls(Calls(said["toolCalls"], by_name), history, rounds)
            reply = await request.reply(said, rounds)
            self.messages[:] = history
        finally:
            self._is_answering = False
            if rounds:
                rounds[-1].stream.cancel()
        yield reply

    async def _run_calls(self, calls: Calls, history: Messages, rounds: list[Round]) -> Messages:
        if len(rounds) > self._max_rounds:
            reason = f"the model still calls tools after {self._max_rounds} rounds"
            raise LlamaError(
                f"max_rounds: {reason}", path="max_rounds", details={"limit": self._max_rounds}
            )
        await calls.review(self._hook)
        self.messages[:] = [*history, *calls.results]
        await calls.run()
        return list(calls.results)
