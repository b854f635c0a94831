"""Starting programs, and making model files."""

import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import snapshot_download

from benchmarks.models import LARGE, MEDIUM, SMALL, label, model_file
from benchmarks.peers import binding_python, engine_program
from benchmarks.serving import llama_server, serving
from llamarunner._host.cpus import default_thread_count
from tests.chat.scripted import engine_templates

from .contest import SERVER, Contest, timing

_COMMAND = (sys.executable, "-m", "llamarunner")


def _run(*command: object, **variables: str) -> None:
    words = [str(word) for word in command]
    subprocess.run(
        words, check=True, capture_output=True, stdin=subprocess.DEVNULL, env=os.environ | variables
    )


def starting() -> Iterator[Contest]:
    def serve(model: Path) -> None:
        with serving("-m", model):
            pass

    def serve_theirs(model: Path) -> None:
        with llama_server(model):
            pass

    ours = {"Python": timing(_run, sys.executable, "-c", "import llamarunner")}
    theirs = timing(_run, binding_python(), "-c", "import llama_cpp")
    yield Contest("Importing", "llama-cpp-python", ours, theirs)
    peer = (engine_program("llama-completion"), "-t", default_thread_count(), "-c", 8192, "-st")
    for name in (SMALL, LARGE):
        model = model_file(name)
        flags = ("-m", model, "-p", "Hello", "-n", 1)
        ours = {"Command line": timing(_run, *_COMMAND, "run", *flags)}
        work = f"Loading {label(name)}"
        yield Contest(
            f"{work}, and one token", "llama-completion", ours, timing(_run, *peer, *flags)
        )
        ours = {"HTTP": timing(serve, model)}
        yield Contest(f"{work}, until ready", SERVER, ours, timing(serve_theirs, model))


def quantizing() -> Iterator[Contest]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "model.gguf")

        def run(*command: object) -> None:
            output.unlink(missing_ok=True)
            _run(*command)

        for name, kind in ((SMALL, "Q8_0"), (MEDIUM, "Q4_K_M")):
            source = model_file(name.replace("Q8_0", "F16"))
            ours = {"Command line": timing(run, *_COMMAND, "quantize", source, output, kind)}
            theirs = timing(run, engine_program("llama-quantize"), source, output, kind)
            work = f"Quantizing {label(name).partition(',')[0]} to {kind}"
            yield Contest(work, "llama-quantize", ours, theirs)


def converting() -> Iterator[Contest]:
    """llama.cpp's script needs the `convert` extra."""
    if not importlib.util.find_spec("torch"):
        return
    script = engine_templates().parents[1] / "convert_hf_to_gguf.py"

    def convert(*command: object) -> None:
        with tempfile.TemporaryDirectory() as folder:
            _run(*command, Path(folder, "model.gguf"), LLAMARUNNER_CACHE=folder)

    for name in (SMALL, LARGE):
        repository = name.partition(":")[0]
        source = snapshot_download(repository, allow_patterns=["*.json", "*.txt", "*.safetensors"])
        ours = timing(convert, *_COMMAND, "convert", source, "--quantize", "Q8_0", "-o")
        theirs = timing(convert, sys.executable, script, source, "--outtype", "q8_0", "--outfile")
        yield Contest(
            f"Converting {label(repository)}", script.name, {"Command line": ours}, theirs
        )
