"""Model families: their template, their marker tokens, and how they write tool calls."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from .scripted import Family


def _objects(calls, key="arguments", **more):
    return [json.dumps({"name": n, key: a} | more, ensure_ascii=False) for n, a in calls]


def _hermes(calls):
    return "\n".join(f"<tool_call>\n{call}\n</tool_call>" for call in _objects(calls))


def _generic(calls):
    return f"<tool_call>[{', '.join(_objects(calls))}]</tool_call>"


def _llama(calls):
    return "".join(_objects(calls, "parameters"))


def _nemo(calls):
    return f"[TOOL_CALLS][{', '.join(_objects(calls, id='a1b2c3d4e'))}]"


def _mistral(calls, middle="[CALL_ID]a1b2c3d4e"):
    return "".join(
        f"[TOOL_CALLS]{name}{middle}[ARGS]{json.dumps(arguments, ensure_ascii=False)}"
        for name, arguments in calls
    )


def _qwen_tags(calls):
    return "\n".join(
        f"<tool_call>\n<function={name}>\n"
        + "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
        + "</function>\n</tool_call>"
        for name, arguments in calls
    )


def _gemma(calls):
    def shown(value):
        return f'<|"|>{value}<|"|>' if isinstance(value, str) else value

    return "".join(
        f"<|tool_call>call:{name}{{{','.join(f'{k}:{shown(v)}' for k, v in arguments.items())}}}"
        "<tool_call|>"
        for name, arguments in calls
    )


@dataclass(frozen=True)
class Caller(Family):
    write: Callable = _generic
    is_parallel: bool = True
    is_json: bool = True


_QWEN = ("<tool_call>", "</tool_call>", "<think>", "</think>")
_LLAMA = ("<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>", "<|python_tag|>")
_MISTRAL = ("[INST]", "[/INST]", "[TOOL_CALLS]", "[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]")
_GEMMA = ("<|turn>", "<turn|>")
_GEMMA_TAGS = ("<|tool_call>", "<tool_call|>", '<|"|>', "<|channel>", "<channel|>")

FAMILIES = {
    "plain": Caller(),
    "qwen2.5": Caller("Qwen-Qwen2.5-7B-Instruct", user=_QWEN[:2], write=_hermes),
    "qwen3": Caller("Qwen-Qwen3-0.6B", user=_QWEN, write=_hermes),
    "qwen3-coder": Caller("Qwen3-Coder", user=_QWEN, write=_qwen_tags, is_json=False),
    "llama3": Caller("meta-llama-Llama-3.1-8B-Instruct", _LLAMA, write=_llama, is_parallel=False),
    "gemma2": Caller("google-gemma-2-2b-it", ("<start_of_turn>", "<end_of_turn>"), tokenizer="spm"),
    "gemma4": Caller("google-gemma-4-31B-it", _GEMMA, _GEMMA_TAGS, write=_gemma, is_json=False),
    "nemo": Caller("mistralai-Mistral-Nemo-Instruct-2407", _MISTRAL, write=_nemo),
    "mistral": Caller("Mistral-Small-3.2-24B-Instruct-2506", _MISTRAL, write=_mistral),
    "ministral": Caller(
        "mistralai-Ministral-3-14B-Reasoning-2512", _MISTRAL, write=lambda c: _mistral(c, "")
    ),
}


def tool(name, properties, **more):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters} | more}


WEATHER = tool(
    "weather",
    {
        "city": {"type": "string", "description": "Name of the town"},
        "days": {"type": "integer", "minimum": 1, "maximum": 7},
    },
    description="Gives the forecast",
)
TOOLS = [WEATHER, tool("weather_alerts", {"region": {"type": "string"}})]


def calls_of(message):
    functions = [call["function"] for call in message.get("toolCalls", ())]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]
