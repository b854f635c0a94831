import pytest

from tests.server.process import EXACT, serving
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
    with serving(versatile, *flags, *EXACT) as server:
        yield server


@pytest.fixture
def client(server):
    with server.openai() as client:
        yield client


@pytest.fixture
def twin(start, versatile):
    """Starts a runner that computes what `server` does."""
    return lambda: start(versatile, kCacheDtype="f32", vCacheDtype="f32")
