import pytest

from tests.support.platforms import SANDBOX
from tests.support.running import starter

# An event loop, and LlamaRunner's arguments.
_SETUPS = {
    "asyncio": ("asyncio", {}),
    "uvloop": (("asyncio", {"use_uvloop": True}), {}),
    "trio": ("trio", {}),
    "sandbox-asyncio": ("asyncio", {"sandbox": SANDBOX}),
    "sandbox-trio": ("trio", {"sandbox": SANDBOX}),
}
# Each of these differs little from one that runs by default.
_SLOW = dict.fromkeys(["uvloop", "sandbox-trio"], pytest.mark.slow)


@pytest.fixture(params=[pytest.param(name, marks=_SLOW.get(name, ())) for name in _SETUPS])
def setup_name(request):
    return request.param


@pytest.fixture
def anyio_backend(setup_name):
    return _SETUPS[setup_name][0]


@pytest.fixture
def runner_arguments(setup_name):
    return _SETUPS[setup_name][1]


@pytest.fixture
async def start(tiny, anyio_backend, runner_arguments):
    async with starter(tiny, **runner_arguments) as start:
        yield start


@pytest.fixture
async def runner(start):
    return await start()
