"""The hooks into llama.cpp, and `make bump`."""

import re
import runpy
import shutil
import subprocess
import sys

import pytest

from tests.chat.scripted import engine_templates
from tests.support.platforms import not_on_wine
from tests.support.programs import ROOT

SCRIPT = ROOT / "cmake/engine_hooks.py"
HOOKS = runpy.run_path(str(SCRIPT))["HOOKS"]


def run(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_no_hook_is_anchored_on_a_comment():
    anchors = [hook.anchor for hooks in HOOKS.values() for hook in hooks]
    assert [each for each in anchors if re.search(r"//|/\*", each)] == []


@not_on_wine("has only the engine's templates")
def test_every_hook_applies_also_those_for_a_gpu(tmp_path):
    assert run(SCRIPT, engine_templates().parents[1], tmp_path, "^$").stdout.split(";") == list(
        HOOKS
    )


@not_on_wine("has only the engine's templates")
def test_all_broken_hooks_are_reported_at_once(tmp_path):
    for path in HOOKS:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        text = (engine_templates().parents[1] / path).read_text()
        (tmp_path / path).write_text(
            text.replace(" = ", "  =\n").replace("graph_max_nodes", "other")
        )
    (tmp_path / "src/llama-adapter.cpp").write_text("model.loras.insert(a); model.loras.insert(b);")
    (tmp_path / "src/llama-memory.cpp").unlink()
    finished = run(SCRIPT, tmp_path, tmp_path / "copies", "^$")
    assert finished.returncode == 1
    assert re.findall(r"src/llama-(\w+).cpp holds this (\d)", finished.stderr) == [
        ("memory", "0"),
        ("adapter", "2"),
        ("context", "0"),
    ]
    assert len(finished.stderr.splitlines()) == 3


@pytest.mark.heavy
def test_a_bump_back_and_forth_ends_at_the_same_pin(tmp_path):
    folder = shutil.copytree(ROOT / "cmake", tmp_path / "cmake")
    pin = (folder / "EngineSource.cmake").read_text()
    back = run(folder / "bump.py", "0.3.36")
    assert back.returncode == 1
    assert back.stderr.count("and not once") > 1
    changed = set((folder / "EngineSource.cmake").read_text().splitlines()) - set(pin.splitlines())
    assert len(changed) == 3
    assert run(folder / "bump.py", re.findall(r"_carrier_version (.*)\)", pin)[0]).returncode == 0
    assert (folder / "EngineSource.cmake").read_text() == pin
