"""Each framework over `transport`, as the docs show. test_frameworks.py installs them."""

import asyncio
import gc
import os
import time

import openai
import pytest
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from llama_index.core import PromptTemplate
from llama_index.core.llms import ChatMessage
from llama_index.core.tools import FunctionTool
from llama_index.embeddings.openai_like import OpenAILikeEmbedding
from llama_index.llms.openai_like import OpenAILike
from pydantic_ai import Agent, Embedder
from pydantic_ai.embeddings.openai import OpenAIEmbeddingModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from questions import ERRAND, QUESTION, City

from llamarunner import sync
from llamarunner.server import transport

LOCAL = {"api_key": "none", "base_url": "http://localhost/v1"}
FOR_EVER = {"ignore_eos": True, "context_overflow": "shift"}
TEXTS = ["A cat sleeps.", "The kitten is napping.", "Interest rates rose."]


def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return "17 degrees"


def clients(runner):
    shared = transport(runner)
    return openai.DefaultHttpxClient(transport=shared), openai.DefaultAsyncHttpxClient(
        transport=shared
    )


@pytest.fixture(scope="module")
def runner():
    with sync.load(os.environ["SMALL_FILE"], n_ctx=1024, n_threads=1) as runner:
        yield runner


@pytest.fixture(scope="module")
def embedder():
    with sync.load(os.environ["EMBEDDER_FILE"], n_threads=1) as runner:
        yield runner


def require_order(vectors):
    query, *others = vectors
    near, far = (sum(a * b for a, b in zip(query, each, strict=True)) for each in others)
    assert near > far + 0.3


def require_stop_on_leaving(runner, read_some):
    """The reply has no end, so its pieces arrive only if they are streamed."""

    async def main():
        await read_some()
        deadline = time.monotonic() + 10
        while runner.metrics().activeStreams:
            assert time.monotonic() < deadline
            await asyncio.sleep(0.01)

    asyncio.run(main())


async def some_of(pieces):
    count = 0
    async for _ in pieces:
        if (count := count + 1) == 10:
            break


def test_langchain(runner, embedder):
    def settings(runner):
        return dict(zip(("http_client", "http_async_client"), clients(runner), strict=True)) | LOCAL

    model = ChatOpenAI(model="local", temperature=0, **settings(runner))
    assert "Paris" in model.invoke(QUESTION).text
    assert isinstance(model.with_structured_output(City).invoke(QUESTION), City)
    call, *_ = model.bind_tools([get_weather], tool_choice="any").invoke(ERRAND).tool_calls
    assert call["name"] == "get_weather"
    require_stop_on_leaving(runner, lambda: some_of(model.astream(QUESTION, extra_body=FOR_EVER)))
    vectors = OpenAIEmbeddings(
        model="local", check_embedding_ctx_length=False, **settings(embedder)
    )
    require_order(vectors.embed_documents(TEXTS))


def test_pydantic_ai(runner, embedder):
    def provider(runner):
        return OpenAIProvider(http_client=clients(runner)[1], **LOCAL)

    model = OpenAIChatModel("local", provider=provider(runner), settings={"temperature": 0})
    assert "Paris" in Agent(model).run_sync(QUESTION).output
    assert isinstance(Agent(model, output_type=City).run_sync(QUESTION).output, City)  # by a tool

    async def read_some():
        endless = {"extra_body": FOR_EVER}
        async with Agent(model).run_stream(QUESTION, model_settings=endless) as result:
            await some_of(result.stream_text(delta=True, debounce_by=None))

    require_stop_on_leaving(runner, read_some)
    vectors = Embedder(OpenAIEmbeddingModel("local", provider=provider(embedder)))
    require_order(vectors.embed_documents_sync(TEXTS).embeddings)


def test_llama_index(runner, embedder):
    def settings(runner):
        both = dict(zip(("http_client", "async_http_client"), clients(runner), strict=True))
        return both | {"api_key": "none", "api_base": LOCAL["base_url"]}

    kinds = {"is_chat_model": True, "is_function_calling_model": True}
    model = OpenAILike(model="local", temperature=0, **kinds, **settings(runner))
    messages = [ChatMessage(role="user", content=QUESTION)]
    assert "Paris" in model.chat(messages).message.content
    assert isinstance(model.structured_predict(City, PromptTemplate(QUESTION)), City)
    said = model.chat_with_tools(
        [FunctionTool.from_defaults(get_weather)], ERRAND, tool_required=True
    )
    assert model.get_tool_calls_from_response(said)[0].tool_name == "get_weather"

    async def read_some():
        await some_of(await model.astream_chat(messages, extra_body=FOR_EVER))
        await asyncio.sleep(0.1)  # asyncio closes its generators
        gc.collect()  # it never closes the reply

    require_stop_on_leaving(runner, read_some)
    vectors = OpenAILikeEmbedding(model_name="local", **settings(embedder))
    require_order(vectors.get_text_embedding_batch(TEXTS))
