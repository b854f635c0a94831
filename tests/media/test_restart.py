import sys

import pytest

from tests.sandbox.workers import kill_worker
from tests.support.running import starter
from tests.support.tiny_projectors import agree, ask, image


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
async def test_a_new_worker_has_the_last_projector(families):
    async with starter(families["tiling"].model, sandbox=True) as start:
        runner = await start()
        await runner.loadProjector(families["audio"].projector)
        await runner.loadProjector(families["tiling"].projector)
        expected = await ask(runner, image(1))
        kill_worker(runner)
        assert agree(expected, await ask(runner, image(1)))
        assert (await runner.info()).modalities == ["image"]
