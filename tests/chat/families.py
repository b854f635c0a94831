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


def _granite(calls):
    return f"<|tool_call|>[{', '.join(_objects(calls))}]"


def _llama(calls):
    return "".join(_objects(calls, "parameters"))


def _nemo(calls):
    return f"[TOOL_CALLS][{', '.join(_objects(calls, id='a1b2c3d4e'))}]"


def _mistral(calls, middle="[CALL_ID]a1b2c3d4e"):
    return "".join(
        f"[TOOL_CALLS]{name}{middle}[ARGS]{json.dumps(arguments, ensure_ascii=False)}"
        for name, arguments in calls
    )


def _bare(value):
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _qwen_tags(calls):
    return "\n".join(
        f"<tool_call>\n<function={name}>\n"
        + "".join(f"<parameter={k}>\n{_bare(v)}\n</parameter>\n" for k, v in arguments.items())
        + "</function>\n</tool_call>"
        for name, arguments in calls
    )


def _glm(calls):
    def tags(key, value):
        return f"<arg_key>{key}</arg_key>\n<arg_value>{_bare(value)}</arg_value>\n"

    return "\n".join(
        f"<tool_call>{name}\n{''.join(tags(*each) for each in given.items())}</tool_call>"
        for name, given in calls
    )


def _python(calls):
    written = [
        f"{name}({', '.join(f'{k}={v!r}' for k, v in given.items())})" for name, given in calls
    ]
    return f"<|tool_call_start|>[{', '.join(written)}]<|tool_call_end|>"


def _gemma_value(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_gemma_value(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_gemma_value, value))}]"
    return f'<|"|>{value}<|"|>' if isinstance(value, str) else json.dumps(value)


def _gemma(calls):
    return "".join(
        f"<|tool_call>call:{name}{_gemma_value(given)}<tool_call|>" for name, given in calls
    )


@dataclass(frozen=True)
class Caller(Family):
    write: Callable = _generic
    is_parallel: bool = True


_QWEN = ("<tool_call>", "</tool_call>", "<think>", "</think>")
_LLAMA = ("<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>", "<|python_tag|>")
_MISTRAL = ("[INST]", "[/INST]", "[TOOL_CALLS]", "[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]")
_GLM = ("<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>")
_GRANITE = ("<|start_of_role|>", "<|end_of_role|>", "<|tool_call|>")
_GEMMA = ("<|turn>", "<turn|>")
_GEMMA_TAGS = ("<|tool_call>", "<tool_call|>", '<|"|>', "<|channel>", "<channel|>")

FAMILIES = {
    "plain": Caller(),
    "qwen2.5": Caller("Qwen-Qwen2.5-7B-Instruct", user=_QWEN[:2], write=_hermes),
    "qwen3": Caller("Qwen-Qwen3-0.6B", user=_QWEN, write=_hermes),
    "qwen3-coder": Caller("Qwen3-Coder", user=_QWEN, write=_qwen_tags),
    "llama3": Caller("meta-llama-Llama-3.1-8B-Instruct", _LLAMA, write=_llama, is_parallel=False),
    "gemma2": Caller("google-gemma-2-2b-it", ("<start_of_turn>", "<end_of_turn>"), tokenizer="spm"),
    "gemma4": Caller("google-gemma-4-31B-it", _GEMMA, _GEMMA_TAGS, write=_gemma),
    "glm": Caller("GLM-4.6", user=(*_QWEN, *_GLM), write=_glm),
    "lfm2": Caller("LFM2-8B-A1B", ("<|tool_call_start|>", "<|tool_call_end|>"), write=_python),
    "granite3": Caller("ibm-granite-granite-3.3-2B-Instruct", _GRANITE, write=_granite),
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
