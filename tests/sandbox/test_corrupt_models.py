"""Seeded damage to the tiny model. Whatever the worker does, the host gets an answer."""

from collections import Counter

import anyio
import gguf
import pytest

from llamarunner import LlamaError, LlamaRunner, ModelError, load
from tests.damage.mutations import Mutator
from tests.sandbox.workers import ONE_THREAD
from tests.support.platforms import SANDBOX
from tests.support.running import generate

CHAT = {"messages": [{"role": "user", "content": "hello"}], "maxGeneratedTokens": 4}


async def outcome(runner, model):
    with anyio.move_on_after(30):
        try:
            await runner.initialize(ONE_THREAD, model)
            await runner.info()
            await runner.createChatStream(CHAT).text()
        except LlamaError as error:
            return error.code
        return "generated"
    return "worker-hung"


@pytest.mark.parametrize("count", [25, pytest.param(500, marks=pytest.mark.heavy)])
@pytest.mark.timeout(1800)
async def test_corrupt_models_never_harm_the_host(tiny, count):
    mutate = Mutator(tiny)
    async with LlamaRunner(sandbox=SANDBOX, memory_limit_mib=1024) as runner:
        await runner.initialize(ONE_THREAD, tiny)
        expected = (await generate(runner)).tokens
        outcomes = Counter([await outcome(runner, mutate(n)[0]) for n in range(count)])
        print(dict(outcomes))
        assert outcomes.keys() >= {"generated", "invalid-model"}
        await runner.initialize(ONE_THREAD, tiny)
        assert (await generate(runner)).tokens == expected


async def test_a_failed_check_gives_the_engines_reason_and_the_old_model_stays(
    start, tiny, tmp_path
):
    (broken := tmp_path / "broken.gguf").write_bytes(tiny.read_bytes())
    reader = gguf.GGUFReader(broken, "r+")
    reader.fields["llama.block_count"].parts[-1][0] = 0
    reader.data.flush()
    runner = await start()
    with pytest.raises(ModelError, match="GGML_ASSERT"):
        await runner.initialize({}, broken)
    assert len((await generate(runner)).tokens) == 16
    with pytest.raises(ModelError):
        await load(broken, sandbox=SANDBOX)
