import inspect
import os
import signal
from functools import partial

import pytest
import pytest_asyncio

from llamarunner._models import resolve_model
from tests.kernels.variants import NATIVE
from tests.support import tiny_architectures, tiny_models
from tests.support.command_line import cli  # noqa: F401
from tests.support.running import EVERY_RUNNER, SMOL, starter

# A job in a shell's background ignores Ctrl-C, and the processes that tests start would too.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="start the tests' runners on the GPU")


def pytest_configure(config):
    if config.getoption("gpu"):
        EVERY_RUNNER["nGpuLayers"] = -1


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector, name, obj):
    """The contract suite runs under anyio on several event loops, the rest under pytest-asyncio."""
    if inspect.iscoroutinefunction(obj) and collector.istestfunction(obj, name):
        in_contract = collector.path.parent.name == "contract"
        (pytest.mark.anyio if in_contract else pytest.mark.asyncio)(obj)


def _tiny_fixture(name, write):
    @pytest.fixture(scope="session", name=name)
    def fixture(tmp_path_factory):
        return write(tmp_path_factory.mktemp(name) / f"{name}.gguf")

    return fixture


_tiny = _tiny_fixture("tiny", tiny_models.write_llama)
_sliding = _tiny_fixture("sliding", tiny_models.write_sliding_window)
_recurrent = _tiny_fixture("recurrent", tiny_models.write_recurrent)
_hybrid = _tiny_fixture("hybrid", tiny_architectures.write_qwen35)
_lfm2 = _tiny_fixture("lfm2", tiny_architectures.write_lfm2)
_lfm2_window = _tiny_fixture("lfm2_window", partial(tiny_architectures.write_lfm2, window=16))
_gemma4 = _tiny_fixture("gemma4", tiny_architectures.write_gemma4)
_experts = _tiny_fixture("experts", tiny_architectures.write_gpt_oss)


@pytest.fixture(params=["tiny", "hybrid", "gemma4", "experts", "recurrent"])
def any_architecture(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def own_kernels():
    if not NATIVE:
        pytest.skip("this CPU runs none of our kernels")


@pytest.fixture(autouse=True)
def _the_cache_is_never_repaired(caplog):
    """The engine audits its KV cache whenever it goes idle, and logs what it finds."""
    yield
    records = [*caplog.get_records("call"), *caplog.records]
    assert [each.message for each in records if "cache was repaired" in each.message] == []


@pytest.fixture(scope="session")
def smol():
    """A real model, in Q8_0."""
    return resolve_model(SMOL)


@pytest_asyncio.fixture
async def start(tiny):
    async with starter(tiny) as start:
        yield start


@pytest.fixture(scope="session", autouse=True)
def _programs_get_the_systems_encoding():
    """On Windows the tests need PYTHONUTF8=1 for their own files. Users do not set it."""
    os.environ.pop("PYTHONUTF8", None)
