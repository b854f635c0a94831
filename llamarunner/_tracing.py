"""OpenTelemetry spans, by its conventions for generative AI. docs/tracing.md describes them.

The program sets up a provider, and so imports OpenTelemetry. Until then this costs a look-up.
"""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

_OPERATIONS = {
    "createChatStream": "chat",
    "createGenerationStream": "text_completion",
    "embed": "embeddings",
    "rerank": "rerank",
}
_FINISH_REASONS = {"eos": "stop", "tool-calls": "tool_call", "context": "length"}
# A stage's key, and the convention's name for it.
_SAMPLING = {"temp": "temperature", "topK": "top_k", "topP": "top_p", "seed": "seed"}


def _tracer() -> Any:
    """None unless a provider is set."""
    if (trace := sys.modules.get("opentelemetry.trace")) is None:
        return None
    provider = trace.get_tracer_provider()
    is_unset = isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)
    return None if is_unset else provider.get_tracer("llamarunner")


def _shows_content() -> bool:
    wanted = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
    return wanted.lower() in ("true", "span_only", "span_and_event")


def _fail(span: Any, error: BaseException) -> None:
    """Without the error's message, which may quote a prompt."""
    span.set_attribute("error.type", type(error).__qualname__)
    span.set_status(sys.modules["opentelemetry.trace"].StatusCode.ERROR)


def _call_part(call: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "tool_call", "id": call.get("id"), **call["function"]}


def _message(given: Mapping[str, Any]) -> dict[str, Any]:
    content = given.get("content") or ""
    if not isinstance(content, str):  # pictures and sound are left out
        content = "".join(part.get("text") or "" for part in content)
    parts: list[dict[str, Any]] = [{"type": "text", "content": content}] if content else []
    if given["role"] == "tool":
        parts = [{"type": "tool_call_response", "id": given.get("toolCallId"), "response": content}]
    return {"role": given["role"], "parts": [*parts, *map(_call_part, given.get("toolCalls", ()))]}


class CallSpan:
    """The span of one call to a model. It sees the call's JSON, and ends once."""

    def __init__(self, span: Any) -> None:
        self._span = span
        self._pieces: list[str] | None = [] if _shows_content() else None
        self._calls: dict[int, dict[str, Any]] = {}

    @classmethod
    def start(cls, method: str, model: str, params: bytes | None) -> "CallSpan | None":
        """`params` is None if they are too large to have been checked yet."""
        if not (operation := _OPERATIONS.get(method)) or not (tracer := _tracer()):
            return None
        facts = {
            "operation.name": operation,
            "provider.name": "llamarunner",
            "request.model": model,
        }
        named = {f"gen_ai.{key}": value for key, value in facts.items()}
        span = tracer.start_span(f"{operation} {model}", attributes=named)
        if not span.is_recording():
            return None
        made = cls(span)
        made._describe(json.loads(params or b"{}"))
        return made

    def _set(self, name: str, value: object) -> None:
        if value is not None:
            self._span.set_attribute(f"gen_ai.{name}", value)

    def _describe(self, options: dict[str, Any]) -> None:
        for stage in options.get("samplers", ()):
            for key in stage.keys() & _SAMPLING.keys():
                self._set(f"request.{_SAMPLING[key]}", stage[key])
        if options.get("maxGeneratedTokens", -1) >= 0:
            self._set("request.max_tokens", options["maxGeneratedTokens"])
        if "jsonSchema" in options:
            self._set("output.type", "json")
        messages = options.get("messages", [])
        if isinstance(options.get("prompt"), str):
            messages = [{"role": "user", "content": options["prompt"]}]
        if messages and self._pieces is not None:
            self._set("input.messages", json.dumps(list(map(_message, messages))))

    def _keep(self, pieces: list[str], chunk: dict[str, Any]) -> None:
        if chunk.get("phase") == "generation":
            pieces.append(chunk["piece"])
        for delta in chunk.get("toolCalls", ()):
            opened = {
                "id": delta.get("id"),
                "function": {"name": delta.get("name"), "arguments": ""},
            }
            self._calls.setdefault(delta["index"], opened)["function"]["arguments"] += delta[
                "arguments"
            ]

    def see(self, body: bytes, *, is_last: bool) -> None:
        if not is_last and self._pieces is None:
            return
        # A worker may send anything, and its reader is the one to refuse it.
        with suppress(AttributeError, LookupError, RecursionError, TypeError, ValueError):
            reply = json.loads(body)
            if self._pieces is not None:
                self._keep(self._pieces, reply)
            if is_last:
                self._conclude(reply)

    def _conclude(self, reply: dict[str, Any]) -> None:
        usage = reply.get("usage") or reply
        self._set("usage.input_tokens", usage.get("promptTokens"))
        self._set("usage.cache_read.input_tokens", usage.get("cachedTokens"))
        self._set("usage.output_tokens", usage.get("generatedTokens"))
        self._set("embeddings.dimension.count", reply.get("shape", [None])[-1])
        if reason := reply.get("finishReason"):
            self._set("response.finish_reasons", [reason := _FINISH_REASONS.get(reason, reason)])
            if self._pieces is not None:
                said = {"content": "".join(self._pieces), "toolCalls": self._calls.values()}
                message = _message({"role": "assistant", **said}) | {"finish_reason": reason}
                self._set("output.messages", json.dumps([message]))

    def end(self, error: BaseException | None = None) -> None:
        """A call that was cancelled did not fail."""
        if self._span.is_recording():
            if isinstance(error, Exception):
                _fail(self._span, error)
            self._span.end()


@contextmanager
def tool_span(function: Mapping[str, str], result: Mapping[str, Any]) -> Iterator[None]:
    """The tool's own spans are its children. `result` is the message that the block fills."""
    if not (tracer := _tracer()):
        yield
        return
    facts = {"operation.name": "execute_tool", "tool.type": "function"}
    facts |= {"tool.name": function["name"], "tool.call.id": result["toolCallId"]}
    if _shows_content():
        facts["tool.call.arguments"] = function["arguments"]
    with tracer.start_as_current_span(
        f"execute_tool {function['name']}",
        attributes={f"gen_ai.{key}": value for key, value in facts.items()},
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield
        except Exception as error:
            _fail(span, error)
            raise
        if _shows_content():
            span.set_attribute("gen_ai.tool.call.result", result["content"])
