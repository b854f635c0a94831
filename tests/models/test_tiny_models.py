"""Other tests would pass vacuously if the tiny models ignored their context."""

from functools import partial

import pytest

import llamarunner
from tests.models.helpers import greedy_tokens
from tests.support import tiny_models


@pytest.mark.parametrize(
    "write",
    [
        tiny_models.write_llama,
        partial(tiny_models.write_llama, tokenizer="spm", add_bos=True, head_dim=48),
        tiny_models.write_sliding_window,
        tiny_models.write_recurrent,
        tiny_models.write_gpt2,
    ],
)
async def test_output_depends_on_the_order_of_early_tokens(write, tmp_path):
    path = write(tmp_path / "m.gguf")
    assert path.read_bytes() == write(tmp_path / "again.gguf").read_bytes()
    async with llamarunner.load(path) as runner:
        _, first = await greedy_tokens(runner, "xy 🦙 is in the way", 32)
        _, second = await greedy_tokens(runner, "yx 🦙 is in the way", 32)
    assert first != second


async def test_adapters_change_the_output(tmp_path):
    async with llamarunner.load(tiny_models.write_llama(tmp_path / "m.gguf")) as runner:
        outputs = [await greedy_tokens(runner, "hello", 8)]
        for seed in (0, 1):
            id = await runner.loadAdapter(tiny_models.write_lora(tmp_path / f"{seed}", seed=seed))
            outputs.append(await greedy_tokens(runner, "hello", 8, lora=[{"id": id}]))
    assert len({tuple(tokens) for _, tokens in outputs}) == 3
