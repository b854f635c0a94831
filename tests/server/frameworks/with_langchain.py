"""LangChain as its tutorials use it. test_frameworks.py runs this in an environment of its own."""

import asyncio
import os

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.chat_models import init_chat_model
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI, OpenAI, OpenAIEmbeddings
from questions import ERRAND, QUESTION, City, Weather


@tool(parse_docstring=True)
def get_weather(city: str) -> dict:
    """Get the current weather in a city.

    Args:
        city: The name of the city.
    """
    return {"celsius": 17}


@pytest.fixture(params=[{}, {"use_responses_api": True}], ids=["default", "responses"])
def chat(request):
    def make(server="SMALL"):
        return ChatOpenAI(model="local", base_url=os.environ[server], **request.param)

    return make


def test_invoke_and_batch(chat):
    reply = chat().invoke([("system", "Be brief."), ("human", QUESTION)])
    assert "Paris" in reply.text
    assert reply.usage_metadata["output_tokens"] > 0
    assert chat().invoke([HumanMessage(QUESTION), reply, HumanMessage("And Italy?")]).text
    france, italy = chat().batch([QUESTION, "What is the capital of Italy?"])
    assert ("Paris" in france.text, "Rome" in italy.text) == (True, True)


def test_a_model_by_name():
    assert "Paris" in init_chat_model("openai:local").invoke(QUESTION).text


def test_stream(chat):
    model = chat().model_copy(update={"stream_usage": True})
    first, *later = model.stream(QUESTION)
    whole = sum(later, first)
    assert "Paris" in whole.text
    assert len(later) > 3
    assert whole.usage_metadata["input_tokens"] > 7


def test_async(chat):
    async def ask(model):
        pieces = [chunk.text async for chunk in model.astream(QUESTION)]
        return "".join(pieces), (await model.ainvoke(QUESTION)).text

    assert all("Paris" in text for text in asyncio.run(ask(chat())))


def test_logprobs():
    model = ChatOpenAI(model="local").bind(logprobs=True, top_logprobs=2)
    reply = model.invoke(QUESTION)
    entries = reply.response_metadata["logprobs"]["content"]
    assert "".join(entry["token"] for entry in entries) == reply.text
    first, *later = model.stream(QUESTION)
    assert sum(later, first).response_metadata["logprobs"]["content"][0]["top_logprobs"]


def test_completions():
    model = OpenAI(model="local", max_tokens=4, temperature=0)
    assert "Paris" in model.invoke("The capital of France is")
    assert "Paris" in "".join(model.stream("The capital of France is"))
    assert len(model.batch(["One, two,", "A, B,"])) == 2


def test_tools(chat):
    model = chat().bind_tools([get_weather], tool_choice="any", parallel_tool_calls=False)
    first, *later = model.stream(ERRAND)
    for reply in (sum(later, first), model.invoke(ERRAND)):
        [call] = reply.tool_calls
        assert (call["name"], list(call["args"])) == ("get_weather", ["city"])


@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_structured_output(chat, method):
    model = chat().with_structured_output(City, method=method)
    assert isinstance(model.invoke(QUESTION), City)
    assert isinstance(list(model.stream(QUESTION))[-1], City)


def test_json_mode(chat):
    model = chat().with_structured_output(method="json_mode")
    assert isinstance(model.invoke('Repeat this JSON: {"a": 1}'), dict)


@wrap_model_call
def call_first(request, handler):
    """The model is too small to decide on a call. Later turns are left to it."""
    if len(request.messages) > 1:
        return handler(request)
    return handler(request.override(tool_choice="get_weather", response_format=None))


@pytest.mark.parametrize("output", [None, ProviderStrategy(Weather)])
def test_agent(chat, output):
    agent = create_agent(chat(), [get_weather], response_format=output, middleware=[call_first])
    question = {"messages": [("user", ERRAND)]}
    result = agent.invoke(question, {"recursion_limit": 5})
    assert result["messages"][2].text == '{"celsius": 17}'
    if output:
        assert isinstance(result["structured_response"], Weather)
    else:
        assert result["messages"][3].text


def test_an_agents_output_as_a_tool(chat):
    agent = create_agent(chat(), response_format=ToolStrategy(City))
    assert isinstance(agent.invoke({"messages": [("user", QUESTION)]})["structured_response"], City)


def test_a_long_prompt(chat):
    with pytest.raises(ContextOverflowError):
        chat().invoke("word " * 9000)


def test_an_image(chat):
    picture = {"type": "image", "base64": os.environ["RED_PNG"], "mime_type": "image/png"}
    question = {"type": "text", "text": "What colour? One word."}
    assert "red" in chat("VISION").invoke([HumanMessage([picture, question])]).text.lower()


def test_embeddings():
    # By default it would download OpenAI's vocabulary, and send ids from that.
    model = OpenAIEmbeddings(base_url=os.environ["EMBEDDER"], check_embedding_ctx_length=False)
    query = model.embed_query("A cat sleeps.")
    near, far = (
        sum(a * b for a, b in zip(query, vector, strict=True))
        for vector in model.embed_documents(["The kitten is napping.", "Interest rates rose."])
    )
    assert near > far + 0.3
