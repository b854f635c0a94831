"""The real LangChain, pydantic-ai and Vercel's AI SDK, with their defaults, against real models."""

import base64
import json
import os
import shutil
import sysconfig

import pytest

from llamarunner._models import resolve_model
from tests.chat.families import FAMILIES
from tests.server.isolated import (
    MARKS,
    SCRIPTS,
    npm_install,
    pip_install,
    run_client,
    serve,
    serve_script,
    url,
)
from tests.server.process import EMBEDDER
from tests.support import tiny_models, tiny_projectors
from tests.support.running import SMOL

pytestmark = MARKS

PACKAGES = ("pytest", "langchain", "langchain-openai", "pydantic-ai-slim[openai]")
LLAMA_INDEX = ("llama-index-llms-openai-like", "llama-index-embeddings-openai-like")
AI_SDK = ("ai", "@ai-sdk/openai", "@ai-sdk/anthropic", "@ai-sdk/openai-compatible", "zod")
VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
# The 135M makes up the weather, whatever its tool said.
READS_RESULTS = "HuggingFaceTB/SmolLM2-360M-Instruct"


def servers(**more):
    models = {"SMALL": SMOL, "EMBEDDER": EMBEDDER} | more
    return {name: serve(each, "--temp", 0, "-n", 100, "-c", 2048) for name, each in models.items()}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return pip_install(tmp_path_factory.mktemp("frameworks"), *PACKAGES)


def _pytest(python, file, home):
    alone = ("-c", os.devnull, "--noconftest", "--rootdir", home, "-p", "no:cacheprovider")
    return [python, "-m", "pytest", "-q", "--tb=short", *alone, SCRIPTS / file]


def test_each_framework_in_process(tmp_path):
    python = pip_install(tmp_path / "env", *PACKAGES, *LLAMA_INDEX)
    # After its own packages, it finds ours.
    [packages] = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "ours.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    )
    files = {"SMALL_FILE": resolve_model(SMOL), "EMBEDDER_FILE": resolve_model(EMBEDDER)}
    command = _pytest(python, "in_process.py", tmp_path)
    run_client(command, {}, tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **files)


@pytest.mark.parametrize("name", ["langchain", "pydantic_ai"])
def test_framework(name, python, tmp_path):
    pixels = tiny_projectors.noise(0, 512, 64)
    pixels[:] = (255, 0, 0)
    run_client(
        _pytest(python, f"with_{name}.py", tmp_path),
        servers(VISION=VISION),
        tmp_path,
        OPENAI_BASE_URL=url(),
        OPENAI_API_KEY="none",
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        RED_PNG=base64.b64encode(tiny_projectors.png(pixels)).decode(),
    )


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
def test_ai_sdk(tmp_path):
    npm_install(tmp_path, *AI_SDK)
    # Node looks for packages beside the script.
    checks = shutil.copy(SCRIPTS / "with_ai_sdk.mjs", tmp_path)
    family, prompts = FAMILIES["qwen3"], tmp_path / "prompts.json"
    model = tiny_models.write_llama(tmp_path / "thinker.gguf", chat_template=family.template())
    call = family.write([("getWeather", {"city": "Paris"})])
    turn = f"<think>\nHm\n</think>\n\nLet me see.\n{call}"
    scripted = serve_script(model, prompts, *[turn, "It is mild."] * 2)
    run_client(
        ["node", "--test-reporter=spec", checks],
        servers(SMALL=READS_RESULTS) | {"SCRIPTED": scripted},
        tmp_path,
    )
    _, whole, _, streamed = json.loads(prompts.read_text())
    assert whole == streamed
    *_, said, result, _ = whole.split("<|im_start|>")
    assert said.split() == f"assistant {turn}<|im_end|>".split()
    assert '{"celsius":17}' in result
