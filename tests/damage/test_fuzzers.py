"""Our C++ readers of states and grammars, under AddressSanitizer and UBSan."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.kernels.test_agreement import BUILD, CSRC, SANITIZERS, engine_source

SECONDS = 180
LIMITS = "hard_rss_limit_mb=2048:max_allocation_size_mb=1024:handle_abort=1"
MATCHER = ("automaton", "grammar", "grammar_compiler", "rules", "stacks")
SOURCES = {
    "states": ["jobs/state_file.cpp", "model/source.cpp", "base/hash.cpp"],
    # The last is the engine's parser.
    "grammars": [
        *(f"grammar/{name}.cpp" for name in MATCHER),
        *("internals/gbnf.cpp", "llama-grammar.cpp"),
    ],
}


@pytest.mark.heavy
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("name", SOURCES)
def test_no_input_upsets_the_sanitizers(name, tiny, tmp_path):
    engine = engine_source()
    sources = [*SOURCES[name], Path(__file__).with_name(f"fuzz_{name}.cpp")]
    (tmp_path / "all.cpp").write_text("".join(f'#include "{each}"\n' for each in sources))
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-O1", "-g1", *SANITIZERS]
    command += ["-D_GLIBCXX_ASSERTIONS", f"-I{CSRC}", "all.cpp"]
    command += [
        f"-I{engine}/{each}" for each in ("include", "ggml/include", "src", "common", "vendor")
    ]
    # The rest comes from `make build`. Of two definitions, the linker takes the first.
    command += re.findall(r"-Wl,--wrap=\w+", (BUILD / "dev/build.ninja").read_text())
    command += ["-Wl,--allow-multiple-definition,--start-group"]
    command += [*(BUILD / "dev").rglob("*.a"), "-Wl,--end-group", "-lgomp"]
    subprocess.run(command, cwd=tmp_path, check=True)
    finished = subprocess.run(
        ["nice", tmp_path / "a.out", str(SECONDS), tiny],
        capture_output=True,
        text=True,
        env=os.environ | {"ASAN_OPTIONS": LIMITS, "UBSAN_OPTIONS": "abort_on_error=1"},
    )
    assert finished.returncode == 0, finished.stderr
    taken, refused = map(int, finished.stdout.split())
    print(f"{taken} taken, {refused} refused")
    assert min(taken, refused) > 100
