"""Names and open files that are awkward on some system. These run on every one."""

import os
import shutil
import tempfile

import pytest

from llamarunner import ModelError, load, quantize
from llamarunner._models import resolve_model
from tests.models.checkpoints import write_checkpoint
from tests.support import tiny_models
from tests.support.platforms import IS_WINDOWS, SANDBOX
from tests.support.running import generate, starter

windows_only = pytest.mark.skipif(not IS_WINDOWS, reason="is about Windows")


@pytest.mark.parametrize("name", ["Ana María 模型 🦙", "long " * 20 + "name"])
async def test_a_folder_in_any_script_can_be_converted_quantized_and_run(
    name, tmp_path, monkeypatch
):
    (home := tmp_path / name).mkdir()
    monkeypatch.setenv("LLAMARUNNER_CACHE", str(home / "кэш"))
    converted = resolve_model(f"{write_checkpoint(home / 'my model')}:F16")
    model = quantize(converted, home / "小 model.gguf", "Q8_0")
    async with load(str(model), sandbox=SANDBOX, prompt_cache=home / "prompts") as runner:
        await runner.saveStateFile({"prompt": "hello"}, home / "état")
        assert (await runner.loadState(home / "état")).tokens == await runner.tokenize("hello")
    assert sorted(os.listdir(home)) == ["my model", "prompts", "état", "кэш", "小 model.gguf"]


def test_a_drive_is_not_taken_for_a_folder_and_a_type(tmp_path, monkeypatch):
    monkeypatch.chdir(write_checkpoint(tmp_path / "C").parent)
    with pytest.raises(ModelError, match=r"no such file or folder: C:\\absent(;|$)"):
        resolve_model("C:\\absent")


@pytest.mark.parametrize("sandbox", [False, SANDBOX])
async def test_a_temporary_file_may_be_closed_and_its_position_stays(tiny, sandbox):
    async with starter(tiny, sandbox=sandbox) as start:
        with tempfile.NamedTemporaryFile() as file:
            file.write(tiny.read_bytes())
            file.seek(7)
            runner = await start(file)
            state = await runner.saveState({"prompt": "hello"})  # which reads the whole model
            assert os.lseek(file.fileno(), 0, os.SEEK_CUR) == file.tell() == 7
        assert not (await runner.loadState(state)).rebuilt
        assert (await generate(runner)).tokens == (await generate(await start())).tokens


async def test_a_loaded_model_can_be_renamed(start, tiny, tmp_path):
    runner = await start(model := shutil.copy(tiny, tmp_path), ownKernels=False)
    before = (await generate(runner)).tokens
    os.rename(model, tmp_path / "other name.gguf")
    assert (await generate(runner, cachePrompt=False)).tokens == before


@windows_only
async def test_a_loaded_model_is_not_replaced_and_the_error_says_why(start, tiny, tmp_path):
    model = tiny_models.write_llama(tmp_path / "m.gguf", seed=1)
    runner, content = await start(model), model.read_bytes()
    with pytest.raises(ModelError, match=r"loaded as a model.*cannot be replaced.*m\.gguf"):
        quantize(tiny, model, "Q8_0")
    assert (os.listdir(tmp_path), model.read_bytes()) == (["m.gguf"], content)
    await runner.aclose()
    assert quantize(tiny, model, "Q8_0").read_bytes() != content
