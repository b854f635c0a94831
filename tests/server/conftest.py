from contextlib import AsyncExitStack

import httpx2
import openai
import pytest
import pytest_asyncio

from llamarunner.server import create_app
from tests.chat.scripted import Stage
from tests.server.process import HELLO, serving
from tests.support import tiny_models

FIM_TOKENS = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|repo_name|>", "<|file_sep|>")
TOOL_TEMPLATE = """\
{%- if tools %}{{ '<|im_start|>system\\n' }}
{%- for tool in tools %}{{ tool | tojson }}{% endfor %}{{ '<|im_end|>\\n' }}{% endif %}
{%- for message in messages %}{{ '<|im_start|>' + message.role + '\\n' }}
{{- message.content or '' }}
{%- for call in message.tool_calls or [] %}{{ '<tool_call>{"name": "' + call.function.name }}
{{- '", "arguments": ' + call.function.arguments | tojson + '}</tool_call>' }}{% endfor %}
{{- '<|im_end|>\\n' }}{% endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"""


@pytest.fixture(scope="package")
def versatile(tmp_path_factory):
    """A tiny model that has tools and infill."""
    return tiny_models.write_llama(
        tmp_path_factory.mktemp("versatile") / "versatile.gguf",
        chat_template=TOOL_TEMPLATE,
        extra_control_tokens=FIM_TOKENS,
        extra_user_tokens=("<tool_call>", "</tool_call>"),
    )


@pytest.fixture(scope="package")
def slot_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("slots")


@pytest.fixture(scope="package")
def server(versatile, slot_folder):
    flags = ("-np", 4, "-a", "tiny", "--slot-save-path", slot_folder, "--max-body-mib", 1)
    with serving(versatile, *flags) as server:
        yield server


@pytest.fixture
def client(server):
    with server.openai() as client:
        yield client


@pytest.fixture
def twin(start, versatile):
    """Starts a runner that computes what `server` does."""
    return lambda: start(versatile)


@pytest_asyncio.fixture
async def scripted(start, tmp_path):
    """Gives a client of a model that tries to say a script, in the chat of the given options."""
    stage = Stage(start, tmp_path)
    async with AsyncExitStack() as stack:

        async def connect(family, script, **options):
            runner = await stage.prepare(family, script, {"messages": HELLO} | options)
            http = httpx2.AsyncClient(transport=httpx2.ASGITransport(create_app(runner)))
            client = openai.AsyncOpenAI(
                base_url="http://app/v1", api_key="none", http_client=http, max_retries=0
            )
            return await stack.enter_async_context(client)

        yield connect
