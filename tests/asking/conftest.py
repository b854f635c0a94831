import pytest_asyncio


@pytest_asyncio.fixture
async def runner(start):
    return await start(nCtx=4096, nSeqMax=4)
