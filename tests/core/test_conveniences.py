"""What makes the interface pleasant at a prompt: spellings, reprs and docstrings."""

import base64
import inspect
import json
from importlib.metadata import version

import pytest
from openai.types.chat import ChatCompletionMessage

import llamarunner
from llamarunner import LlamaRunner, OptionError
from llamarunner._options import validate
from tests.asking.script import Script, calls

CALL = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}


async def test_a_finished_stream_says_how_it_ended(start):
    stream = (await start()).createGenerationStream({"prompt": "a", "max_generated_tokens": 3})
    assert (stream.finishReason, stream.usage, repr(stream)) == (
        None,
        None,
        "<GenerationStream live>",
    )
    await stream.text()
    assert (stream.finish_reason, stream.usage.get("generated_tokens")) == ("length", 3)
    assert repr(stream) == "<GenerationStream finished: length>"


async def test_a_message_answers_to_both_spellings(start):
    runner = await start(nCtx=2048)
    options = {
        "messages": [{"role": "user", "content": "Hi"}],
        "tools": [{"function": {"name": "f"}}],
    }
    said = await runner.createChatStream(
        options, logits_processor=Script(calls(("f", {})))
    ).message()
    assert said.get("tool_calls") is said["tool_calls"] is said["toolCalls"]
    assert ("tool_calls" in said, "reasoning_content" in said) == (True, False)
    said["tool_calls"] = []
    assert json.loads(json.dumps(said)) == {"role": "assistant", "content": "", "toolCalls": []}


def canonical(message):
    user = {"role": "user", "content": "Hi"}
    return validate("createChatStream", {"messages": [message, user]})["messages"][0]


def test_the_openai_packages_messages_are_accepted():
    theirs = ChatCompletionMessage(role="assistant", tool_calls=[CALL], annotations=[])
    streamed = {"role": "assistant", "tool_calls": [CALL | {"index": 0}]}
    for form in (
        theirs,
        theirs.model_dump(),
        streamed | {"tool_calls": theirs.tool_calls},
        streamed,
    ):
        assert canonical(form) == {"role": "assistant", "toolCalls": [CALL]}
    refusing = ChatCompletionMessage(role="assistant", refusal="No.").model_dump()
    assert canonical(refusing) == {"role": "assistant", "content": "No."}
    older = canonical({"role": "assistant", "function_call": CALL["function"]})
    assert older["toolCalls"] == [{"function": CALL["function"]}]
    assert canonical({"role": "function", "name": "f", "content": "1"})["role"] == "tool"


def test_openais_parts_are_accepted_but_nothing_is_fetched():
    data = base64.b64encode(b"file").decode()
    parts = [
        {
            "type": "image_url",
            "image_url": {"url": f"data:image/png;base64,{data}", "detail": "low"},
        },
        {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}},
    ]
    expected = [{"type": kind, "data": data} for kind in ("image", "audio")]
    assert canonical({"role": "user", "content": parts})["content"] == expected
    with pytest.raises(OptionError, match=r"content\[0\].image_url.url: must be inline"):
        canonical({"role": "user", "content": [{"type": "image_url", "image_url": "a.png"}]})


async def test_a_runner_shows_its_state(tiny):
    async with LlamaRunner(sandbox="process") as runner:
        assert repr(runner) == "<LlamaRunner no model, sandbox='process'>"
        await runner.initialize({}, tiny)
        assert repr(runner) == "<LlamaRunner 'tiny.gguf', 0 live calls, sandbox='process'>"
    assert repr(runner).startswith("<LlamaRunner closed")


def test_the_version():
    assert llamarunner.__version__ == version("llamarunner")
    assert not hasattr(llamarunner, "version")


def test_each_method_documents_its_parameters_and_has_an_example():
    methods = inspect.getmembers(LlamaRunner, inspect.isfunction)
    for name, method in [*methods, ("load", llamarunner.load)]:
        if not name.startswith("_") and name != "aclose":
            parameters = inspect.signature(method).parameters.keys() - {"self"}
            assert [each for each in parameters if f"{each}: " not in method.__doc__] == [], name
            assert ">>> " in method.__doc__, name
