"""An `llm` prompt as the input of a chat. Attachments are read here, so it may block."""

import json
from collections.abc import Iterator
from typing import Any

import llm
from llm import parts

from llamarunner import OptionError

from ._options import Options


def _media(attachment: Any) -> dict[str, Any]:
    kind = str(attachment.resolve_type())
    if not kind.startswith(("image/", "audio/")):
        raise OptionError(f"an attachment of type {kind} is neither an image nor audio")
    try:
        return {"type": kind.partition("/")[0], "data": attachment.content_bytes() or b""}
    except OSError as error:
        raise OptionError(f"cannot read the attachment {attachment.path}: {error}") from error


def _turns(message: llm.Message) -> Iterator[dict[str, Any]]:
    """A turn for each tool result, and one for everything else."""
    content: list[dict[str, Any]] = []
    calls = []
    reasoning = ""
    for part in message.parts:
        if isinstance(part, parts.TextPart):
            content.append({"type": "text", "text": part.text})
        elif isinstance(part, parts.AttachmentPart):
            content += [_media(part.attachment)] if part.attachment else []
        elif isinstance(part, parts.ReasoningPart):
            reasoning += part.text
        elif isinstance(part, parts.ToolCallPart | parts.ToolResultPart) and part.server_executed:
            # Another provider's own step, which has no place between our calls and results.
            content.append({"type": "text", "text": json.dumps(part.to_dict())})
        elif isinstance(part, parts.ToolCallPart):
            function = {"name": part.name, "arguments": part.arguments}
            calls.append({"id": part.tool_call_id, "function": function})
        elif isinstance(part, parts.ToolResultPart):
            answer = {"toolCallId": part.tool_call_id, "name": part.name, "content": part.output}
            yield {"role": "tool", **answer}
            content += map(_media, part.attachments)
        else:
            raise OptionError(f"a message's {type(part).__name__} is not supported")
    if content or message.role != "tool":
        role = "user" if message.role == "tool" else message.role
        yield {"role": role, "content": content or "", "reasoning": reasoning, "toolCalls": calls}


def _tool(tool: Any) -> dict[str, Any]:
    described = {"description": tool.description, "parameters": tool.input_schema or None}
    return {"function": {"name": tool.name, **described}}


def _tool_choice(choice: str | None, turns: list[dict[str, Any]]) -> object:
    if choice in (None, "auto", "none"):
        return choice
    # A chain keeps its options, so a call that was forced in every step would never end it.
    for turn in reversed(turns):
        if turn["role"] == "tool":
            return "auto"
        if turn["role"] != "user" or any(part["type"] == "text" for part in turn["content"]):
            break
    return choice if choice == "required" else {"function": {"name": choice}}


def _show(schema: object, turns: list[dict[str, Any]]) -> None:
    """Hosted models read a schema's names and descriptions, so prompts for `llm` rely on that."""
    text = f"Reply with JSON that matches this schema: {json.dumps(schema, ensure_ascii=False)}"
    if turns and turns[-1]["role"] == "user":
        turns[-1]["content"] = [*turns[-1]["content"], {"type": "text", "text": f"\n\n{text}"}]
    else:
        turns.append({"role": "user", "content": text})


def chat_input(prompt: llm.Prompt, options: Options) -> dict[str, Any]:
    turns = [turn for message in prompt.messages for turn in _turns(message)]
    choice = _tool_choice(options.tool_choice, turns)
    if prompt.schema and options.show_schema is not False:
        _show(prompt.schema, turns)
    return {
        "messages": turns,
        "tools": [_tool(tool) for tool in prompt.tools],
        "toolChoice": choice,
        "parallelToolCalls": options.parallel_tool_calls,
        "templateArgs": options.template_args,
        "jsonSchema": prompt.schema or ({"type": "object"} if options.json_object else None),
    }
