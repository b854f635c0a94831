"""Runs benchmarks, and writes their tables into docs/performance.md and the README."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.models import HYBRID, MEDIUM
from benchmarks.pages import first_table, machine, with_block

ROOT = Path(__file__).parents[1]
PAGE, README = ROOT / "docs" / "performance.md", ROOT / "README.md"

# Each section's module in this package, and its arguments.
DEFAULT = {
    "workloads": "workloads",
    "hybrid": f"workloads --model {HYBRID} --workloads multi-turn shared-prompt --only-server",
    "ask-each": "ask_each",
    "kernels": "kernels",
    "small-types": "kernels --models hybrid:Q2_K hybrid:IQ3_S",
    "long-context": f"kernels --depth 2048 --repack 1 --models {MEDIUM}",
    "samplers": "samplers",
    "adapters": "adapters",
    "features": "features",
    "embeddings": "encoder",
    "speculation": "speculation",
    "responsiveness": "responsiveness",
    "overhead": "overhead",
    "agents": "agent_turns",
    "busy-models": "busy_models",
    "ray": "ray_replica",
    "loading": "kernel_costs",
    "estimate": "estimate",
    "growth": "memory",
}
ONLY_WHEN_NAMED = {
    "pictures": "responsiveness --model HuggingFaceTB/SmolVLM-256M-Instruct --only pictures",
    "playground": "playground",
    "wheel": "wheel",
    "windows": "windows",
}
SECTIONS = DEFAULT | ONLY_WHEN_NAMED


def _write(page: Path, section: str, tables: str) -> None:
    text = with_block(page.read_text("utf-8"), section, f"{machine()}\n\n{tables}")
    page.write_text(text, "utf-8")


def update(section: str) -> bool:
    """A benchmark that fails leaves the pages as they were."""
    module, *arguments = SECTIONS[section].split()
    command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
    finished = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8")
    print(finished.stdout, end="")
    if finished.returncode != 0:
        return False
    _write(PAGE, section, finished.stdout)
    if section == "workloads":
        _write(README, section, first_table(finished.stdout))
    return True


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    choices = f"by default {', '.join(DEFAULT)}; only when named {', '.join(ONLY_WHEN_NAMED)}"
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=choices)
    sections = parser.parse_args(arguments).sections or list(DEFAULT)
    if unknown := [section for section in sections if section not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}; choose from {', '.join(SECTIONS)}")

    failed = []
    for section in sections:
        started = time.monotonic()
        if not update(section):
            failed.append(section)
        outcome = "failed after" if section in failed else "took"
        print(f"== {section} {outcome} {time.monotonic() - started:.0f} s\n", flush=True)
    if failed:
        print(f"failed: {' '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
