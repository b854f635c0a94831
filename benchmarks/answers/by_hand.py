"""What a careful user gets without our help: a good prompt, greedy, and a forgiving parser."""

import datetime
import functools
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from jinja2.sandbox import SandboxedEnvironment

from benchmarks.answers.questions import Outcome, Question
from benchmarks.answers.records import Record
from llamarunner import LlamaRunner

MOST_TOKENS = 320
_CARD = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_JINJA = SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
_JINJA.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
_JINJA.globals["strftime_now"] = lambda form: datetime.date.today().strftime(form)


@functools.cache
def _card_prompt() -> str:
    card = Path(hf_hub_download(_CARD, "README.md")).read_text(encoding="utf-8")
    return re.search(r'system_prompt = Template\("""(.*?)"""\)', card, re.DOTALL)[1]


def _json_values(text: str) -> list[Any]:
    """The arrays and objects in a text, whatever is around them."""
    values, end = [], 0
    for opening in re.finditer(r"[\[{]", text):
        if opening.start() >= end:
            with suppress(ValueError):
                value, end = json.JSONDecoder().raw_decode(text, opening.start())
                values.append(value)
    return values


def json_object(text: str) -> Any:
    """The first, or else the text."""
    return next((value for value in _json_values(text) if isinstance(value, dict)), text)


async def _template(runner: LlamaRunner) -> str:
    return (await runner.info()).chatTemplate


async def _reply(runner: LlamaRunner, messages: list[dict[str, Any]], **more: Any) -> str:
    template = _JINJA.from_string(await _template(runner))
    prompt = template.render(messages=messages, add_generation_prompt=True, **more)
    options = {"prompt": prompt, "maxGeneratedTokens": MOST_TOKENS}
    return await runner.createGenerationStream(options).text()


def _in_words(message: dict[str, Any], knows_tools: bool) -> dict[str, Any]:
    if "tool_calls" in message:
        functions = [call["function"] for call in message["tool_calls"]]
        calls = json.dumps([f | {"arguments": json.loads(f["arguments"])} for f in functions])
        text = f"<|tool_call|>{calls}" if knows_tools else f"<tool_call>{calls}</tool_call>"
        return {"role": "assistant", "content": text}
    if message["role"] == "tool" and not knows_tools:
        text = f"The tool returned {message['content']}. Now answer my question in plain words."
        return {"role": "user", "content": text}
    return message


async def use_tools(runner: LlamaRunner, question: Question) -> Outcome:
    """With the model's own template if that knows tools, or else with SmolLM2's model card."""
    knows_tools = "tools" in await _template(runner)
    messages = [_in_words(message, knows_tools) for message in question.messages]
    if not knows_tools:
        system = _JINJA.from_string(_card_prompt()).render(tools=json.dumps(question.tools))
        if messages[0]["role"] == "system":
            system = f"{messages.pop(0)['content']}\n\n{system}"
        messages.insert(0, {"role": "system", "content": system})
    text = await _reply(runner, messages, tools=question.tools)
    items = [item for v in _json_values(text) for item in (v if isinstance(v, list) else [v])]
    calls = [
        (item["name"], item["arguments"])
        for item in items
        if isinstance(item, dict) and isinstance(item.get("name"), str) and "arguments" in item
    ]
    return Outcome(calls, "" if calls else text)


def _in_short(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return "one of " + ", ".join(map(json.dumps, schema["enum"]))
    if "anyOf" in schema:
        kinds = [each["type"] for each in schema["anyOf"]]
        return kinds[0] + (", or null if it is missing" if "null" in kinds else "")
    if schema.get("format") == "date":
        return "date as YYYY-MM-DD"
    return "list of strings" if schema["type"] == "array" else schema["type"]


async def _extract(runner: LlamaRunner, record: Record, advice: str) -> Any:
    text = await _reply(runner, [{"role": "user", "content": f"{record.request}\n\n{advice}"}])
    return json_object(text)


async def extract_by_schema(runner: LlamaRunner, record: Record) -> Any:
    schema = json.dumps(record.kind.model_json_schema())
    advice = f"Reply with only a JSON object that follows this JSON Schema:\n{schema}"
    return await _extract(runner, record, advice)


async def extract_by_list(runner: LlamaRunner, record: Record) -> Any:
    lines = [
        f"- {name} ({_in_short(field)}): {field.get('description', '')}".rstrip(": ")
        for name, field in record.kind.model_json_schema()["properties"].items()
    ]
    advice = "Reply with only a JSON object that has these keys:\n" + "\n".join(lines)
    return await _extract(runner, record, advice)
