"""Spans, as the real SDK's exporter gets them."""

import json

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from llamarunner import ContextOverflowError, sync
from tests.asking.script import Script, calls
from tests.support.running import run_python

CONVENTIONS = {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
SECRET = "hunter2"


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    # The real setter works only once in a process.
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    yield exporter.get_finished_spans
    names = {name for span in exporter.get_finished_spans() for name in span.attributes}
    assert {name for name in names if name.startswith("gen_ai")} <= CONVENTIONS


def look_up(word: str) -> str:
    with trace.get_tracer("app").start_as_current_span("database"):
        return f"{word} is taken"


async def a_turn(start):
    script = Script(calls(("look_up", {"word": SECRET})), f"No, {SECRET}.")
    chat = (await start(nCtx=2048)).chat(tools=[look_up], logits_processor=script)
    with trace.get_tracer("app").start_as_current_span("request"):
        return await chat.ask(f"Is {SECRET} free?", max_tokens=99, temperature=0.5, seed=3)


async def test_a_turn_has_a_span_for_each_round_and_tool_and_no_text(start, spans):
    reply = await a_turn(start)
    first, database, tool, second, request = spans()
    assert [each.name for each in (first, tool)] == ["chat tiny.gguf", "execute_tool look_up"]
    assert [each.parent for each in (first, tool, second)] == [request.context] * 3
    assert database.parent == tool.context
    rounds = [
        {key[7:]: value for key, value in each.attributes.items()} for each in (first, second)
    ]
    assert [each["response.finish_reasons"] for each in rounds] == [("tool_call",), ("stop",)]
    assert sum(each["usage.output_tokens"] for each in rounds) == reply.usage.generatedTokens
    assert sum(each["usage.input_tokens"] for each in rounds) == reply.usage.promptTokens
    asked = [rounds[0][f"request.{key}"] for key in ("max_tokens", "temperature", "seed")]
    assert asked == [99, 0.5, 3]
    assert SECRET not in "".join(each.to_json() for each in spans())


async def test_text_is_there_when_asked_for(start, spans, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    await a_turn(start)
    first, _, tool, second, _ = (each.attributes for each in spans())
    [call] = json.loads(first["gen_ai.output.messages"])[0]["parts"]
    assert (call["name"], json.loads(call["arguments"])) == ("look_up", {"word": SECRET})
    assert tool["gen_ai.tool.call.result"] == f"{SECRET} is taken"
    kinds = [each["parts"][0]["type"] for each in json.loads(second["gen_ai.input.messages"])]
    assert kinds == ["text", "tool_call", "tool_call_response"]
    assert (
        json.loads(second["gen_ai.output.messages"])[0]["parts"][0]["content"] == f"No, {SECRET}."
    )


async def test_a_failure_is_marked_and_leaving_a_stream_is_none(start, spans):
    runner = await start(nCtx=64)
    with pytest.raises(ContextOverflowError):
        await runner.ask(SECRET * 99)
    async for _ in runner.ask("a", ignore_eos=True):
        break
    failed, left = spans()
    assert (failed.status.is_ok, failed.attributes["error.type"]) == (False, "ContextOverflowError")
    assert left.status.is_unset


def test_a_blocking_embedding_is_a_child_of_its_caller(tiny, spans):
    with sync.load(tiny, n_threads=1) as runner, trace.get_tracer("app").start_as_current_span("a"):
        vectors, count = runner.embed(["hello"]), len(runner.tokenize("hello"))
    embedding, caller = spans()
    assert (embedding.name, embedding.parent) == ("embeddings tiny.gguf", caller.context)
    assert embedding.attributes["gen_ai.embeddings.dimension.count"] == vectors.shape[1]
    assert embedding.attributes["gen_ai.usage.input_tokens"] == count


def test_a_program_without_opentelemetry_never_imports_it(tiny):
    source = """
        import sys, llamarunner.sync
        llamarunner.sync.load(sys.argv[1]).ask("a", max_tokens=1)
        print("opentelemetry" in sys.modules)
    """
    assert run_python(source, tiny).stdout == "False\n"
