"""The real LangChain and pydantic-ai, with their own defaults, against real models."""

import base64
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.server.process import EMBEDDER, serving
from tests.support import tiny_projectors

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(3600)]

PACKAGES = ("pytest", "langchain", "langchain-openai", "pydantic-ai-slim[openai]")
MODELS = {
    "SMALL": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "VISION": "HuggingFaceTB/SmolVLM-256M-Instruct",
    "EMBEDDER": EMBEDDER,
}
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frameworks")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *PACKAGES], check=True)
    return folder / "bin/python"


@pytest.fixture(scope="module")
def environment():
    """All that the frameworks are told, so that they find no key and no other server."""
    pixels = tiny_projectors.noise(0, 512, 64)
    pixels[:] = (255, 0, 0)
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(serving(model, "--temp", 0, "-n", 100, "-c", 2048))
            for name, model in MODELS.items()
        }
        urls = {name: f"{server.url}/v1" for name, server in servers.items()}
        yield (NO_TELEMETRY | urls) | {
            "OPENAI_BASE_URL": urls["SMALL"],
            "OPENAI_API_KEY": "none",
            "RED_PNG": base64.b64encode(tiny_projectors.png(pixels)).decode(),
        }
        assert [server.log for server in servers.values() if "ignoring" in server.log] == []


@pytest.mark.parametrize("name", ["langchain", "pydantic_ai"])
def test_framework(name, python, environment, tmp_path):
    checks = Path(__file__).with_name("frameworks") / f"with_{name}.py"
    alone = ("-c", os.devnull, "--noconftest", "--rootdir", tmp_path, "-p", "no:cacheprovider")
    command = [python, "-m", "pytest", "-q", "--tb=short", *alone, checks]
    assert subprocess.run(command, env=environment, cwd=tmp_path).returncode == 0
