"""An app that PyInstaller has frozen starts our helpers, and not itself again."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import llamarunner

pytestmark = pytest.mark.heavy

APP = """
import sys, warnings

warnings.filterwarnings("ignore", ".*it is skipped")

with open(STARTS, "a") as starts:
    print("started", file=starts)

from llamarunner import OptionError, sync

options = {"prompt": "a" * 300, "maxGeneratedTokens": 8}
for sandbox in (False, "process", True):
    with sync.load(sys.argv[1], sandbox=sandbox, prompt_cache=sys.argv[2]) as runner:
        *chunks, last = runner.createGenerationStream(options)
        print([chunk.tokens for chunk in chunks if chunk.phase == "generation"])
        print(last.usage.cachedTokens)
with sync.load(sys.argv[1]) as runner:
    schema = {"type": "boolean", "not": {"type": "boolean", "minLength": 1}}
    options |= {"jsonSchema": schema, "strictSchema": False}
    try:
        runner.createGenerationStream(options).text()
    except OptionError as error:
        print(error)
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Folders with PyInstaller, and with the package as a wheel would install it."""
    folder = tmp_path_factory.mktemp("site")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder]
    # Without a second setuptools, which would clash with ours.
    packages = ["--no-deps", "pyinstaller", "pyinstaller-hooks-contrib", "altgraph"]
    subprocess.run([*pip, *packages], check=True)
    for part in {Path(llamarunner.__file__).parent, Path(llamarunner._native.__file__).parent}:
        shutil.copytree(part, folder / "llamarunner", dirs_exist_ok=True)
    return f"{folder}:{sysconfig.get_path('purelib')}"


@pytest.mark.timeout(900)
@pytest.mark.parametrize("form", ["--onedir", "--onefile"])
def test_a_frozen_app_uses_the_sandbox_and_checks_answers(installed, tiny, tmp_path, form):
    (tmp_path / "app.py").write_text(APP.replace("STARTS", repr(str(tmp_path / "starts"))))
    # -S leaves out the import hook of an editable install.
    freeze = [sys.executable, "-S", "-m", "PyInstaller", form, "--log-level", "ERROR", "app.py"]
    subprocess.run(freeze, check=True, cwd=tmp_path, env=os.environ | {"PYTHONPATH": installed})
    app = tmp_path / "dist" / ("app" if form == "--onefile" else "app/app")
    finished = subprocess.run([app, tiny, tmp_path / "cache"], capture_output=True, text=True)
    assert finished.stderr == ""
    *lines, fault = finished.stdout.splitlines()
    assert lines[::2] == [lines[0]] * 3
    assert lines[1::2] == ["0", "299", "299"]
    assert "could not be enforced" in fault
    assert (tmp_path / "starts").read_text() == "started\n"
