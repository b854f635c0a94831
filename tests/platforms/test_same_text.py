"""A real model writes the same on every system and CPU, where no two tokens are nearly tied."""

from llamarunner import load
from tests.kernels.variants import NATIVE


async def test_a_real_model_with_the_defaults(smol):
    async with load(smol, n_threads=2) as runner:
        reply = await runner.ask("What is the capital of France?", temperature=0, max_tokens=7)
        assert reply.text == "The capital of France is Paris."
        assert "neon" not in NATIVE or (await runner.info()).system.kernels == "neon"
