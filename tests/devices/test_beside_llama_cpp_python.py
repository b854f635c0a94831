"""Another llama.cpp in the process, with shared libraries of its own."""

import subprocess

import pytest

from benchmarks.peers import binding_python
from tests.devices.machine import VARIANT
from tests.support.platforms import linux_only
from tests.support.running import run_python

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1800)]

BOTH = """
    import ctypes, importlib, sys
    model, packages, *steps = sys.argv[1:]
    sys.path.append(packages)
    for step in steps:
        if step == "global":
            ctypes.CDLL(sys.modules["llama_cpp"].llama_cpp._lib._name, ctypes.RTLD_GLOBAL)
        else:
            importlib.import_module(step)

    import llama_cpp, llamarunner.sync
    prompt = "The capital of France is"
    theirs = llama_cpp.Llama(model, n_threads=1, n_threads_batch=1, verbose=False)
    with llamarunner.sync.load(model, {"context": {"nThreads": 1}}) as ours:
        print(theirs(prompt, max_tokens=1, temperature=0)["choices"][0]["text"])
        print(ours.createGenerationStream({"prompt": prompt, "maxGeneratedTokens": 1}).text())
    theirs.close()
"""


@pytest.fixture(scope="module")
def packages():
    """Its binding is pure Python, so any version of Python can import it."""
    script = "import sysconfig; print(sysconfig.get_path('purelib'))"
    return subprocess.check_output([binding_python(), "-c", script], text=True).strip()


@pytest.mark.parametrize(
    "steps",
    ["llamarunner llama_cpp", "llama_cpp llamarunner", "llamarunner llama_cpp global"],
)
def test_both_generate(smol, packages, steps):
    finished = run_python(BOTH, smol, packages, *steps.split())
    assert finished.stdout == " Paris\n Paris\n", finished.stderr


@linux_only("one namespace for all symbols")
def test_a_global_ggml_is_ignored_or_refused(smol, packages):
    finished = run_python(BOTH, smol, packages, "llama_cpp", "global", "llamarunner")
    if VARIANT != "native":
        assert "has made another ggml global" in finished.stderr.splitlines()[-1]
    else:
        assert finished.stdout == " Paris\n Paris\n", finished.stderr
