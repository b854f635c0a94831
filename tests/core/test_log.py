"""The engine's log warns only of what a user should act on."""

import logging

import anyio
import pytest

from tests.support.running import generate, until


def warnings_in(caplog):
    return [record.message for record in caplog.records if record.levelno >= logging.WARNING]


@pytest.mark.parametrize(
    ("n_ctx", "expected"),
    [(512, []), (600, ["nCtx is 600, but the model was trained on 512 tokens"])],
)
async def test_only_a_streams_own_limit_is_held_against_training(start, caplog, n_ctx, expected):
    await generate(await start(nCtx=n_ctx, nSeqMax=4))
    assert warnings_in(caplog) == expected


async def test_an_abandoned_step_is_no_error(start, smol, caplog):
    runner = await start(smol, nCtx=2048, nUbatch=256)
    with caplog.at_level(logging.DEBUG, "llamarunner.engine"):
        async with runner.createGenerationStream({"prompt": list(range(100, 2000))}) as stream:
            await anext(stream)
            await anyio.sleep(0.05)  # into the next step
        await until(runner, lambda metrics: metrics.activeStreams == 0)
        await generate(runner, budget=1)
    assert "compute status: 1" in caplog.text
    assert warnings_in(caplog) == []
