from tests.sandbox.workers import kill_worker
from tests.support.platforms import SANDBOX
from tests.support.running import starter
from tests.support.tiny_projectors import agree, ask, image


async def test_a_new_worker_has_the_last_projector(families):
    async with starter(families["tiling"].model, sandbox=SANDBOX) as start:
        runner = await start()
        await runner.loadProjector(families["audio"].projector)
        await runner.loadProjector(families["tiling"].projector)
        expected = await ask(runner, image(1))
        kill_worker(runner)
        assert agree(expected, await ask(runner, image(1)))
        assert (await runner.info()).modalities == ["image"]
