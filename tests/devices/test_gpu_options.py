"""What every build does about GPUs, whether or not it has one."""

import json

import pytest

from llamarunner import LlamaRunner, OptionError, _native, load
from tests.devices.machine import GPUS
from tests.support import running
from tests.support.platforms import linux_only
from tests.support.running import generate, run_python, starter

ALL_LAYERS = {"nGpuLayers": -1}
without_a_gpu = pytest.mark.skipif(bool(GPUS), reason="this machine has a GPU")


@without_a_gpu
@pytest.mark.parametrize("sandbox", [False, "process"])
async def test_layers_without_a_gpu_warn_and_run_on_the_cpu(tiny, sandbox):
    cause = "no GPU was found" if _native.has_gpu_backend() else "has no GPU back end"
    async with starter(tiny, sandbox=sandbox) as start:
        expected = await generate(await start())
        with pytest.warns(UserWarning, match=f"nGpuLayers: .*{cause}.* runs on the CPU") as caught:
            runner = await start(options=ALL_LAYERS)
        assert caught[0].filename == running.__file__
        assert (await runner.info()).gpus == []
        assert (await generate(runner)).tokens == expected.tokens


@without_a_gpu
async def test_the_warning_as_an_error_keeps_the_old_model(start, sliding):
    runner = await start()
    with pytest.raises(UserWarning, match="nGpuLayers"):
        await runner.initialize(ALL_LAYERS, sliding)
    assert (await runner.info()).architecture == "llama"


@pytest.mark.parametrize("layers", [-1, 1])
async def test_the_sandbox_refuses_layers(tiny, layers):
    refusal = 'nGpuLayers: must be 0 in the sandbox.*sandbox="process"'
    async with LlamaRunner(sandbox=True) as runner:
        with pytest.raises(OptionError, match=refusal):
            await runner.initialize({"nGpuLayers": layers}, tiny)
    with pytest.raises(OptionError, match=refusal):
        await load(tiny, {"n_gpu_layers": layers}, sandbox=True)


@linux_only("confinement")
async def test_load_keeps_a_sandbox_on_the_cpu(tiny):
    async with load(tiny, {"context": {"nThreads": 1}}, sandbox=True) as runner:
        assert (await runner.info()).gpus == []
        assert len((await generate(runner, stopOnEndOfGenerationTokens=False)).tokens) == 16


def test_inspect_needs_no_model():
    def inspect(*flags):
        return run_python("from llamarunner._cli import main; main()", "inspect", *flags).stdout

    machine = json.loads(inspect("--json"))
    assert [device["name"] for device in machine["devices"]] == machine["system"]["devices"]
    shown = inspect()
    assert machine["system"]["cpuVariant"] in shown
    for device in machine["devices"]:
        assert device["description"].strip() in shown
    [cpu] = [device for device in machine["devices"] if device["name"] == "CPU"]
    assert cpu["memoryBytes"] > 2**28
