import json

import pytest
import pytest_asyncio
from click.testing import CliRunner

from llamarunner._loop.blocking import block_on
from llamarunner.integrations.kani import LlamaRunnerEngine
from llm_llamarunner import _runners
from tests.models.conftest import cache, hub  # noqa: F401


@pytest.fixture(autouse=True)
def llm_folder(tmp_path, monkeypatch):
    """No test reads or changes the user's own `llm` settings."""
    folder = tmp_path / "llm"
    monkeypatch.setenv("LLM_USER_PATH", str(folder))
    folder.mkdir()
    # llm's default model is a hosted one, which a prompt that lost its -m must not reach.
    (folder / "default_model.txt").write_text("none")
    for name in ("LLM_MODEL", "LLM_EMBEDDING_MODEL", "LLM_LOAD_PLUGINS", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    yield folder
    while _runners._loadings:
        _, (_, loading) = _runners._loadings.popitem()
        block_on(loading.aclose)


@pytest_asyncio.fixture
async def make_engine(tiny):
    """Gives `make_engine(model=tiny, load={}, kind=LlamaRunnerEngine, **arguments)`."""
    engines = []

    def make_engine(model=tiny, load=None, kind=LlamaRunnerEngine, **arguments):
        load = {"n_threads": 1} | (load or {})
        engines.append(kind(model_path=model, model_load_kwargs=load, **arguments))
        return engines[-1]

    yield make_engine
    for engine in engines:
        await engine.close()


@pytest.fixture
def run_llm():
    """Runs llm's own command line in this process, and returns stdout, or stderr if it `fails`."""
    from llm.cli import cli

    def run_llm(*arguments, fails=False, stdin=None):
        result = CliRunner().invoke(cli, [*map(str, arguments)], stdin, catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.stderr if fails else result.stdout

    return run_llm


@pytest.fixture
def register(llm_folder):
    """Writes an entry by hand, which is quicker than `add`."""
    models = {}

    def register(model, name="m", **entry):
        models[name] = {"model": str(model), "options": {"n_threads": 1}} | entry
        (llm_folder / "llamarunner.json").write_text(json.dumps({"version": 1, "models": models}))
        return name

    return register
