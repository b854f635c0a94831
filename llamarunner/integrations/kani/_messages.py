"""kani's messages and functions as a chat's options, and the reply as kani's message."""

from typing import Any

from kani.ai_function import AIFunction
from kani.models import ChatMessage, ChatRole, FunctionCall, MessagePart, ToolCall
from kani.parts.reasoning import ReasoningPart

from ...types import LlamaChatMessage, LlamaChatResponse
from .._tool_calls import whole_calls


def _message(message: ChatMessage) -> dict[str, Any]:
    thoughts = [part.content for part in message.parts if isinstance(part, ReasoningPart)]
    return {
        "role": "tool" if message.role is ChatRole.FUNCTION else message.role.value,
        "content": message.text or "",
        "reasoning": "\n".join(thoughts),
        "name": message.name,
        "toolCallId": message.tool_call_id,
        "toolCalls": [
            {
                "id": call.id,
                "function": {"name": call.function.name, "arguments": call.function.arguments},
            }
            for call in message.tool_calls or ()
        ],
    }


def _tool(function: AIFunction) -> dict[str, Any]:
    described = {"description": function.desc, "parameters": function.json_schema}
    return {"function": {"name": function.name, **described}}


def chat_input(
    messages: list[ChatMessage], functions: list[AIFunction] | None, chat: dict[str, Any]
) -> dict[str, Any]:
    options = chat | {
        "messages": [_message(message) for message in messages],
        "tools": [_tool(function) for function in functions or ()],
    }
    if functions is None:
        options.pop("toolChoice", None)  # kani withholds the functions to get a reply in words
    return options


def reply_message(reply: LlamaChatMessage, last: LlamaChatResponse) -> ChatMessage:
    text = str(reply["content"])
    content: str | list[MessagePart | str] = text
    if reasoning := reply.get("reasoning"):
        content = [ReasoningPart(content=reasoning), text]
    calls = [
        ToolCall.from_function_call(FunctionCall(name=call.name, arguments=call.arguments), call.id)
        for call in whole_calls(reply, last)
    ]
    return ChatMessage(
        role=ChatRole.ASSISTANT,
        content=content,
        tool_calls=calls or None,
        extra={"finish_reason": last.finishReason},
    )
