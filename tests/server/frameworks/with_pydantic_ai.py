"""pydantic-ai as its tutorials use it. test_frameworks.py runs this in its own environment."""

import asyncio
import base64
import os

import pydantic
import pytest
from pydantic_ai import Agent, BinaryContent, Embedder, NativeOutput, PromptedOutput, ToolOutput
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.usage import UsageLimits
from questions import ERRAND, QUESTION, City, Weather


class Anything(pydantic.BaseModel):
    a: object = None


@pytest.fixture(params=["openai", "openai-chat"], ids=["default", "chat"])
def agent(request, monkeypatch):
    def make(server="SMALL", **settings):
        monkeypatch.setenv("OPENAI_BASE_URL", os.environ[server])
        return Agent(f"{request.param}:local", **settings)

    return make


def test_run(agent):
    asked = agent(instructions="Be brief.", system_prompt="You know geography.")
    result = asked.run_sync(QUESTION)
    assert "Paris" in result.output
    assert result.usage.output_tokens > 0
    assert result.response.finish_reason == "stop"
    later = asked.run_sync("And of Italy?", message_history=result.all_messages())
    assert "Rome" in later.output
    assert later.usage.cache_read_tokens > 7


def test_streams_at_once(agent):
    async def ask(asked):
        async with asked.run_stream(QUESTION) as result:
            pieces = [piece async for piece in result.stream_text(delta=True, debounce_by=None)]
        assert len(pieces) > 3
        assert result.usage.input_tokens > 7
        return "".join(pieces)

    async def ask_twice():
        return await asyncio.gather(ask(agent()), ask(agent()))

    assert all("Paris" in text for text in asyncio.run(ask_twice()))


def test_settings(agent):
    settings = {"max_tokens": 3, "temperature": 0, "top_p": 0.5}
    settings |= {"openai_logprobs": True, "openai_top_logprobs": 2}
    response = agent(model_settings=settings).run_sync(QUESTION).response
    assert response.finish_reason == "length"
    details = response.provider_details | (response.parts[0].provider_details or {})
    assert [len(entry["top_logprobs"]) for entry in details["logprobs"]] == [2, 2, 2]


@pytest.mark.parametrize("mode", [ToolOutput, NativeOutput])
def test_structured_output(agent, mode):
    async def stream():
        async with agent(output_type=mode(City)).run_stream(QUESTION) as result:
            return [partial async for partial in result.stream_output()][-1]

    assert isinstance(agent(output_type=mode(City)).run_sync(QUESTION).output, City)
    assert isinstance(asyncio.run(stream()), City)


def test_prompted_output(agent):
    # Only the prompt has the schema here, and this model cannot follow one.
    asked = agent(output_type=PromptedOutput(Anything))
    assert isinstance(asked.run_sync('Repeat this JSON: {"a": 1}').output, Anything)


class CallFirst(AbstractCapability):
    """The model is too small to choose among tools. `deps` says if the output is one."""

    def get_model_settings(self):
        def choose(context):
            if context.run_step == 1:
                return {"tool_choice": ["get_weather"]}
            return {"tool_choice": ["final_result"]} if context.deps else {}

        return choose


@pytest.mark.parametrize("output", [str, Weather, NativeOutput(Weather)], ids=range(3))
def test_agent(agent, output):
    asked = []

    def get_weather(city: str) -> dict:
        """Get the current weather in a city.

        Args:
            city: The name of the city.
        """
        asked.append(city)
        return {"celsius": 17}

    forecaster = agent(tools=[get_weather], output_type=output, capabilities=[CallFirst()])
    result = forecaster.run_sync(
        ERRAND, deps=output is Weather, usage_limits=UsageLimits(request_limit=2)
    )
    assert asked == ["Paris"]
    assert isinstance(result.output, str if output is str else Weather)


def test_a_long_prompt(agent):
    with pytest.raises(ModelContextWindowExceededError):
        agent().run_sync("word " * 9000)


def test_an_image(agent):
    picture = BinaryContent(base64.b64decode(os.environ["RED_PNG"]), media_type="image/png")
    assert "red" in agent("VISION").run_sync([picture, "What colour? One word."]).output.lower()


def test_embeddings(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", os.environ["EMBEDDER"])
    texts = ["A cat sleeps.", "The kitten is napping.", "Interest rates rose."]
    query, *others = Embedder("openai:local").embed_documents_sync(texts).embeddings
    near, far = (sum(a * b for a, b in zip(query, one, strict=True)) for one in others)
    assert near > far + 0.3
