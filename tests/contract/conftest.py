import pytest

from tests.support.running import starter

_LOOPS = {"asyncio": "asyncio", "uvloop": ("asyncio", {"use_uvloop": True}), "trio": "trio"}


@pytest.fixture(params=_LOOPS)
def anyio_backend(request):
    return _LOOPS[request.param]


@pytest.fixture
def runner_arguments():
    return {}


@pytest.fixture
async def start(tiny, anyio_backend, runner_arguments):
    async with starter(tiny, **runner_arguments) as start:
        yield start


@pytest.fixture
async def runner(start):
    return await start()
