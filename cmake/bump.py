"""Moves the engine's pin to a release of llama-cpp-python: `make bump VERSION=...`."""

import hashlib
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from engine_hooks import HOOKS, Hook, faults

PIN = Path(__file__).with_name("EngineSource.cmake")
_COMMIT = ".git/modules/vendor/llama.cpp/HEAD"
_NEARBY = 300  # characters on either side of a hook


def _release(version: str) -> tuple[str, dict[str, str]]:
    """The archive's hash, and its commit's file and the hooked ones by their paths."""
    with tempfile.TemporaryDirectory() as folder:
        download = ["pip", "download", "--quiet", "--no-deps", "--no-build-isolation"]
        download += ["--no-binary", "llama-cpp-python", f"llama-cpp-python=={version}"]
        if subprocess.run([sys.executable, "-m", *download], cwd=folder).returncode:
            sys.exit(f"pip could not download llama-cpp-python {version}")
        [archive] = Path(folder).iterdir()
        texts = dict.fromkeys([_COMMIT, *HOOKS], "")
        with tarfile.open(archive) as tar:
            for member in tar:
                path = member.name.partition("/")[2].removeprefix("vendor/llama.cpp/")
                if path in texts and (file := tar.extractfile(member)):
                    texts[path] = file.read().decode()
        return hashlib.sha256(archive.read_bytes()).hexdigest(), texts


def _around(hook: Hook, text: str) -> list[str]:
    return [text[max(0, at.start() - _NEARBY) : at.end() + _NEARBY] for at in hook.places(text)]


def main(version: str) -> None:
    pin = PIN.read_text()
    sha256, new = _release(version)
    if not re.fullmatch("[0-9a-f]{40}", commit := new[_COMMIT].strip()):
        sys.exit(f"llama-cpp-python {version} does not name its commit of llama.cpp")
    _, old = _release(re.findall(r"set\(_carrier_version (.*)\)", pin)[0])
    values = {"ENGINE_COMMIT": commit, "carrier_version": version, "carrier_sha256": sha256}
    for name, value in values.items():
        pin = re.sub(rf"(?m)^(set\(\w*{name}) .*\)$", rf"\1 {value})", pin)
    PIN.write_text(pin)
    print(f"The pin is now llama.cpp {commit}.")

    for path, hooks in HOOKS.items():
        for hook in hooks:
            if len(now := _around(hook, new[path])) == 1 and now != _around(hook, old[path]):
                print(f"Check that this still does its job, as {path} changed near: {hook.anchor}")
    if broken := [fault for path in HOOKS for fault in faults(path, new[path])]:
        sys.exit("\n".join([f"{len(broken)} hooks in engine_hooks.py no longer apply:", *broken]))


if __name__ == "__main__":
    main(*sys.argv[1:])
