"""llama.cpp's own converter, which the build installs beside the extension. It needs torch."""

import ast
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from ... import _native
from ..._errors import ModelError
from ..._fields.decoding import decode_text
from ..._host.files import link_or_copy
from ..._host.helpers import is_frozen
from .._job import Job
from ._progress import converting
from ._reading import DamagedError

_FOLDER = Path(_native.__file__).with_name("engine-converter")
_DRIVER = Path(__file__).with_name("_engine_driver.py")
_POLL_SECONDS = 0.1
_LONGEST_REASON = 400
# All that it reads has been downloaded, so it has no need of the network or of a token.
_OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "NO_LOCAL_GGUF": "1"}
_READS_UTF_8 = {"PYTHONUTF8": "1"}  # some of its files are opened without an encoding


@cache
def known_architectures(table: str = "TEXT_MODEL_MAP") -> frozenset[str]:
    """Read from the converter's source, so that nobody installs torch only to be refused."""
    module = ast.parse((_FOLDER / "conversion/__init__.py").read_bytes())
    [known] = (
        ast.literal_eval(node.value)
        for node in module.body
        if isinstance(node, ast.AnnAssign) and node.value and ast.unparse(node.target) == table
    )
    return frozenset(known)


def stage(source: Path, names: Iterable[str], folder: Path) -> Path:
    """A folder with only these files, so that the converter sees no code and no stray weights."""
    for name in names:
        staged = folder / name
        staged.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith((".json", ".jinja")):
            staged.write_text(decode_text((source / name).read_bytes(), name), "utf-8")
        else:
            link_or_copy(source / name, staged)
    return folder


def run_script(
    script: str,
    arguments: list[str | Path],
    destination: Path,
    job: Job,
    metadata: dict[str, Any] | None = None,
) -> None:
    """Sets `metadata` in the GGUF. The destination's folder serves as scratch space."""
    if is_frozen():
        raise ModelError("a frozen app cannot run llama.cpp's converter; give it a GGUF file")
    report, log = destination.with_name("report.txt"), destination.with_name("log.txt")
    keys = destination.with_name("metadata.json")
    keys.write_text(json.dumps(metadata or {}))
    command = [sys.executable, _DRIVER, report, keys, _FOLDER / script, "--outfile", destination]
    with (
        log.open("wb") as written,
        log.open("rb") as read,
        converting(job, 100) as reach,
        subprocess.Popen(
            [*command, *arguments],  # type: ignore[list-item]
            stdin=subprocess.PIPE,
            stdout=written,
            stderr=written,
            env=os.environ | _OFFLINE | _READS_UTF_8,
        ) as process,
    ):
        try:
            while not _has_ended(process):
                job.checkpoint()
                for percent in re.findall(rb"Writing: +(\d+)%", read.read())[-1:]:
                    reach(int(percent))
        finally:
            process.kill()
    if process.returncode != 0:
        reason = report.read_text("utf-8") if report.exists() else ""
        reason = " ".join(reason.split())[:_LONGEST_REASON] or f"status {process.returncode}"
        raise DamagedError(f"llama.cpp's converter failed: {reason}")


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    try:
        process.wait(_POLL_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return True
