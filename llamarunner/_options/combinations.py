"""Checks that span several keys. They take canonical options, and need no model."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from .._errors import refusal
from .._loop.preparation import spend, warn_at_caller
from .media import check_media, check_prompt_media, refuse_media, refuse_prompt_media
from .rules import JsonObject, hint
from .samplers import SAMPLERS, SAMPLERS_READING

Options = dict[str, Any]


def _selects(stage: Options) -> bool:
    facts = SAMPLERS[stage["type"]]
    return facts.selects and (not facts.selects_with or stage.get(facts.selects_with, 0) > 0)


def _check_samplers(options: Options) -> None:
    selector = None
    for index, stage in enumerate(options.get("samplers", ())):
        path, kind = f"samplers[{index}]", stage["type"]
        if selector and kind != "dist":
            raise refusal(path, f"{kind} comes after {selector}, which has chosen the token")
        if not selector and _selects(stage):
            selector = f"{kind} at {path}"
        for key in stage:
            if kind not in SAMPLERS_READING.get(key, (kind,)):
                warn_at_caller(f"{path}.{key}: a {kind} stage does not read this key")
        if any("\0" in breaker for breaker in stage.get("drySequenceBreakers", ())):
            raise refusal(f"{path}.drySequenceBreakers", "must not hold a NUL character")


def _constraints(options: Options) -> list[str]:
    # In canonical options, `regex` and `choice` bring a schema that holds only their table.
    is_text = "regex" in options or "choice" in options
    keys = [key for key in ("grammar", "regex", "choice", "jsonSchema") if key in options]
    return [key for key in keys if not (is_text and key == "jsonSchema" and not options[key])]


def _check_constraint(options: Options) -> None:
    if len(given := _constraints(options)) > 1:
        raise refusal(given[1], f"cannot be combined with {given[0]}")


def _compile_answer(options: Options) -> None:
    if (given := _constraints(options)) and given != ["grammar"]:
        from .schemas import compile_answer, compile_text

        (compile_answer if given == ["jsonSchema"] else compile_text)(options)


def _compile_tools(options: Options) -> None:
    if options.get("tools") and options.get("toolChoice") != "none":
        from .schemas import compile_tools

        compile_tools(options["tools"])


def _check_context(options: Options) -> None:
    context = options.get("context", {})
    dtype = context.get("vCacheDtype", "f16")
    if dtype.startswith("q") and not context.get("flashAttn"):
        raise refusal(
            "context.vCacheDtype",
            f"{dtype} needs context.flashAttn to be true",
            "context.flashAttn",
        )


def _check_messages(options: Options) -> None:
    for index, message in enumerate(options["messages"]):
        spend(1)
        if "content" not in message and message["role"] != "assistant":
            raise refusal(f"messages[{index}].content", "is required")
        for at, call in enumerate(message.get("toolCalls", ())):
            if (arguments := call["function"]["arguments"]) and isinstance(arguments, str):
                _check_arguments(arguments, f"messages[{index}].toolCalls[{at}].function.arguments")


def _check_arguments(text: str, path: str) -> None:
    spend(len(text) // 50)
    try:
        JsonObject().check({"arguments": msgspec.json.decode(text)}, path)
    except msgspec.DecodeError:
        return  # a call that was cut short, which the core shows as text
    except RecursionError:
        raise refusal(path, "is nested too deeply") from None


def _check_tools(options: Options) -> None:
    names: set[str] = set()
    for index, tool in enumerate(options.get("tools", ())):
        if (name := tool["function"]["name"]) in names:
            raise refusal(f"tools[{index}].function.name", f"{name} is given twice")
        # Calls spell the name as it is, between quotes or inside tags.
        if found := re.search(r'["\\<>\[\]\x00-\x1f]', name):
            raise refusal(f"tools[{index}].function.name", f"must not hold {found[0]!r}")
        names.add(name)
    choice = options.get("toolChoice")
    if choice == "required" and not names:
        raise refusal("toolChoice", "requires a call, but there are no tools")
    if isinstance(choice, dict) and (name := choice["function"]["name"]) not in names:
        raise refusal("toolChoice", f"there is no tool {name}" + hint(name, names))


def _check_chat_constraint(options: Options) -> None:
    if "grammar" in options and options.get("tools") and options.get("toolChoice") != "none":
        raise refusal("grammar", 'cannot be combined with tools, unless toolChoice is "none"')
    last = options["messages"][-1]
    is_prefilled = last["role"] == "assistant" and last.get("content") and not last.get("toolCalls")
    if is_prefilled and (given := _constraints(options)) and given != ["grammar"]:
        raise refusal(given[0], "cannot be combined with a prefilled assistant message")


def _check_position(options: Options) -> None:
    if options.get("fromPosition") and options.get("output", "logits") == "logits":
        raise refusal("fromPosition", "needs an output of all-logits or logprobs", "output")


_GENERATION = (_check_samplers, _check_constraint)
_CHAT = (_check_messages, _check_tools)
# Compiling comes last. It is the one slow part, so the other errors are still raised at the call.
_COMPILE = (_compile_answer, _compile_tools)
CHECKS: dict[str, tuple[Callable[[Options], None], ...]] = {
    "initialize": (_check_context,),
    "evaluate": (_check_position,),
    "formatChat": (*_CHAT, refuse_media),
    "createGenerationStream": (*_GENERATION, check_prompt_media, *_COMPILE),
    "traceSamplers": (*_GENERATION, refuse_prompt_media, *_COMPILE),
    "createChatStream": (*_GENERATION, *_CHAT, check_media, _check_chat_constraint, *_COMPILE),
}
