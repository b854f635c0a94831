"""OpenAI's messages and tools as chat options."""

from typing import Any, NamedTuple

from ..._errors import ContextOverflowError, refusal
from ..._options.messages import as_parts
from ..._options.rules import Integer, OneOf
from .._http.exchange import Exchange
from .._http.fields import FLAG, OBJECT, TEXT, Fields
from .attachments import leave_out_excess, note
from .offers import allowed_only
from .parts import on_own_lines, read_part
from .transcript import past_call

Json = dict[str, Any]

_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_VERBOSITIES = {
    "low": "Answer in as few words as you can.",
    "medium": "",
    "high": "Give long, detailed answers.",
}


def _content(exchange: Exchange, message: Fields) -> tuple[Any, list[Fields]]:
    """What is said, and the parts that are thoughts."""
    more = as_parts(message.get("refusal", TEXT) or [])
    if message.get("audio") and not message.get("content"):
        more.append(note(exchange, message.path("audio"), "A recording", "only its id was sent"))
    if not isinstance(given := message.get("content"), list):
        if more and isinstance(given, str | None):
            return on_own_lines(as_parts(given or []) + more), []
        return given, []
    parts = message.nested_list("content")
    spoken = [part for part in parts if part.get("type") not in _THOUGHTS]
    said = [each for part in spoken for each in read_part(exchange, part)]
    return on_own_lines(said + more), [part for part in parts if part.get("type") in _THOUGHTS]


def _function_call(function: Fields) -> Json:
    return past_call(function.get("name"), function.get("arguments"))


def _tool_call(call: Fields) -> Json:
    call.get("index")  # left over from the stream that the call came in
    if call.get("type") == "custom":
        custom = call.nested("custom")
        function = past_call(custom.get("name"), custom.pick("input"))
        return call.pick("id") | {"function": function}
    return call.pick("id", "type") | {"function": _function_call(call.nested("function"))}


def _reasoning(message: Fields, blocks: list[Fields]) -> str:
    """Clients send it back under whichever name their first provider gave it."""
    texts = [message.get(name, TEXT, "") for name in _REASONING_FIELDS]
    for name in ("reasoning_details", "thinking_blocks"):
        blocks += message.nested_list(name)
    found = [block.get("thinking", TEXT, block.get("text", TEXT, "")) for block in blocks]
    return next(filter(None, texts), "") or "\n\n".join(filter(None, found))


def _message(exchange: Exchange, message: Fields) -> Json:
    calls = [_tool_call(call) for call in message.nested_list("tool_calls")]
    if message.get("function_call") is not None:  # the API's older form
        calls.append({"function": _function_call(message.nested("function_call"))})
    shown = message.pick("role", "tool_call_id", "name")
    if "tool_name" in message:  # Ollama's word for it
        shown["name"] = message.get("tool_name")
    content, thoughts = _content(exchange, message)
    if shown.get("role") == "function":
        shown["role"], content = "tool", "" if content is None else content
    elif shown.get("role") == "user" and shown.get("name") and isinstance(content, str | list):
        # Templates have no place for who is speaking.
        content = as_parts(f"{message.get('name', TEXT)}: ") + as_parts(content)
    return shown | {
        "content": content,
        "reasoning_content": _reasoning(message, thoughts) or None,
        "tool_calls": calls,
    }


def function_tool(tool: Fields) -> Json:
    tool.nested("function").get("defer_loading")  # all are offered
    function = tool.nested("function").pick("name", "description", "parameters", "strict")
    return tool.pick("type") | {"function": function}


def _template_arguments(exchange: Exchange, effort: str | None) -> Json:
    body = exchange.body
    arguments: Json = exchange.spec.chat_template_kwargs | body.get(
        "chat_template_kwargs", OBJECT, {}
    )
    FLAG.check(arguments.get("enable_thinking", True), "chat_template_kwargs.enable_thinking")
    if effort:
        arguments |= (
            {"enable_thinking": False} if effort == "none" else {"reasoning_effort": effort}
        )
    return arguments


def is_continued(conversation: Json) -> bool:
    """Whether the reply goes on from the assistant's last message."""
    last: Json = next(reversed(conversation["messages"]), {})
    return last.get("role") == "assistant" and not last["tool_calls"]


def with_verbosity(messages: list[Json], holder: Fields) -> list[Json]:
    """A local model has no such setting, so it is told in words."""
    if not (words := _VERBOSITIES[holder.get("verbosity", OneOf(*_VERBOSITIES), "medium")]):
        return messages
    first = messages[0] if messages else {}
    if first.get("role") in ("system", "developer") and isinstance(first["content"], str | list):
        content = as_parts(first["content"]) + as_parts(f"\n{words}")
        return [first | {"content": content}, *messages[1:]]
    return [{"role": "system", "content": words}, *messages]


def reasoning_budget(body: Fields) -> int | None:
    counts = Integer(-1, 2**31 - 1)
    budget = -1
    for name in ("thinking_token_budget", "thinking_budget_tokens", "reasoning_budget_tokens"):
        budget = body.get(name, counts, budget)
    return None if budget < 0 else budget


def chat_options(exchange: Exchange, messages: list[Json], effort: str | None) -> Json:
    """What every dialect's chat has, but for its tools."""
    leave_out_excess(exchange, messages)
    return exchange.body.pick("parallel_tool_calls") | {
        "messages": messages,
        "templateArgs": _template_arguments(exchange, effort) or None,
        "chatTemplate": exchange.spec.chat_template,
        "dropOldTurns": exchange.body.get("drop_old_turns", FLAG, exchange.spec.drop_old_turns),
    }


class Prompt(NamedTuple):
    text: str
    ids: list[int]
    dropped_messages: int


async def prompt_of(exchange: Exchange, conversation: Any) -> Prompt:
    """With no time, a chat's stream reports its prompt and ends."""
    # A budget that is given stays: it decides which turns fit.
    at_once = {"maxDurationMs": 0, "cachePrompt": False}
    options: Any = {"maxGeneratedTokens": 0} | conversation | at_once
    chunks = [chunk async for chunk in exchange.runner.createChatStream(options)]
    read = [chunk for chunk in chunks if chunk.phase == "prompt"]
    ids = [token for chunk in read for token in chunk.tokens]
    return Prompt(read[-1].piece, ids, chunks[-1].droppedMessages or 0)


async def count_prompt_tokens(exchange: Exchange, conversation: Json) -> int:
    try:
        return len((await prompt_of(exchange, conversation | {"dropOldTurns": False})).ids)
    except ContextOverflowError as error:
        # Clients count in order to learn just this, and then shorten the chat.
        return int(error.details["tokens"])


def _tools(body: Fields) -> Json:
    if "functions" in body:  # the API's older form, which has one call at a time
        body.refuse_if_set("tools", "give either functions or tools")
        described = ("name", "description", "parameters")
        tools = [{"function": each.pick(*described)} for each in body.nested_list("functions")]
        choice = body.get("function_call", default="auto")
        choice = {"function": choice} if isinstance(choice, dict) else choice
        return {"tools": tools, "tool_choice": choice, "parallel_tool_calls": False}
    body.refuse_if_set("function_call", "it goes with functions", "auto", "none")
    tools, choice = (
        [function_tool(tool) for tool in body.nested_list("tools")],
        body.get("tool_choice"),
    )
    if not isinstance(choice, dict) or choice.get("type") != "allowed_tools":
        return {"tools": tools, "tool_choice": choice}
    allowed = Fields(choice.get("allowed_tools"), "tool_choice.allowed_tools", body.unread)
    tools = allowed_only(tools, [function_tool(tool) for tool in allowed.nested_list("tools")])
    return {"tools": tools, "tool_choice": allowed.require("mode")}


def read_conversation(exchange: Exchange) -> Json:
    """Values are passed on unchecked, under names that the runner's errors then repeat."""
    body = exchange.body
    body.require("messages")
    messages = [_message(exchange, message) for message in body.nested_list("messages")]
    messages = with_verbosity(messages, body)
    conversation = chat_options(exchange, messages, body.get("reasoning_effort", TEXT))
    conversation |= _tools(body)
    if body.get("continue_final_message") and not is_continued(conversation):
        raise refusal("continue_final_message", "needs a last message from the assistant")
    return conversation
