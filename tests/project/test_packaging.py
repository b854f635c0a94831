"""Each way of installing gives a package that works outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server.process import running
from tests.support.platforms import linux_only
from tests.support.running import run_python

ROOT = Path(__file__).parents[2]
CHECK = """
import importlib.resources, sys, llamarunner.sync
files = importlib.resources.files("llamarunner")
assert "site-packages" in str(files)
assert all(files.joinpath(name).is_file() for name in ("py.typed", "licenses/llama.cpp"))
with llamarunner.sync.load(sys.argv[1], sandbox=True) as runner:
    print(len(runner.createGenerationStream({"prompt": "a", "maxGeneratedTokens": 9}).text()))
"""


def assert_serves_the_playground(environment, model):
    page = ROOT / "llamarunner/server/_playground/static"
    program = [environment / "bin/llamarunner", "serve", "--port", "0", "-m", model]
    with running(program, cwd=environment) as server:
        assert server.http.get("/").content == (page / "index.html").read_bytes()
        for file in page.glob("*.[jcs][sv]*"):
            assert server.http.get(f"/playground/static/{file.name}").content == file.read_bytes()
        assert server.get("/playground/facts")["forms"]["stages"]
        assert server.post("/playground/markdown", text="*a*")["blocks"]


def test_source_without_its_extension_says_so(tmp_path):
    shutil.copytree(ROOT / "llamarunner", tmp_path / "llamarunner")
    command = [sys.executable, "-S", "-c", "import llamarunner"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "Run `make build` there" in finished.stderr


def test_python_works_from_the_repository_root():
    assert run_python("import llamarunner; print(llamarunner.load)", cwd=ROOT).returncode == 0


@pytest.mark.heavy
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("way", ["folder", "sdist", "git", "git-uv-clang"])
def test_install(way, tiny, tmp_path, monkeypatch):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    run("git", "clone", "--quiet", ROOT, "clone")
    target = "./clone" if way == "folder" else f"git+{(tmp_path / 'clone').as_uri()}"
    if way == "sdist":
        run(sys.executable, "-m", "build", "--sdist", "--outdir", ".", "clone")
        [target] = tmp_path.glob("*.tar.gz")
    wanted = f"llamarunner[server] @ {target}" if way.startswith("git") else f"{target}[server]"
    if way == "git-uv-clang":
        if not (shutil.which("uv") and shutil.which("clang++")):
            pytest.skip("needs uv and Clang")
        monkeypatch.setenv("CC", "clang")
        monkeypatch.setenv("CXX", "clang++")
        monkeypatch.setenv("LLAMARUNNER_CACHE", str(tmp_path / "cache"))  # so it fetches the engine
        run("uv", "venv", "--python", sys.executable, "env")
        run("uv", "pip", "install", "--python", "env", wanted)
    else:
        run(sys.executable, "-m", "venv", "env")
        run("env/bin/python", "-m", "pip", "install", wanted)
    assert int(run("env/bin/python", "-c", CHECK, tiny)) >= 9
    assert "llama" in run("env/bin/llamarunner", "inspect", tiny)
    assert_serves_the_playground(tmp_path / "env", tiny)


@pytest.mark.heavy
@pytest.mark.timeout(3600)
@linux_only("auditwheel")
def test_the_wheel_needs_no_compiler(tiny, tmp_path):
    subprocess.run(["make", "wheel", f"PYTHON={sys.executable}"], cwd=ROOT, check=True)
    [wheel] = ROOT.glob("build/repaired/*manylinux*.whl")
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)

    def run(*command):
        environment = os.environ | {"PATH": str(tmp_path / "env/bin")}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    run("python", "-m", "pip", "install", "--only-binary", ":all:", f"{wheel}[server]")
    assert int(run("python", "-c", CHECK, tiny)) >= 9
    assert run("llamarunner", "run", "-m", tiny, "-p", "a", "-n", "9", "-t", "1").strip()
    assert_serves_the_playground(tmp_path / "env", tiny)
