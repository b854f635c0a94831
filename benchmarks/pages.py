"""The marked blocks of a Markdown page, which hold its figures."""

import platform
import re
from pathlib import Path

from llamarunner._backends.machine import machine_info
from llamarunner._host.cpus import default_thread_count


def machine() -> str:
    facts = Path("/proc/cpuinfo")
    text = facts.read_text() if facts.exists() else ""
    cpu = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)", text, re.MULTILINE))
    name = cpu.get("model name", platform.machine())
    if "cpu family" in cpu:  # a virtual machine's name often leaves out the generation
        name += f" (family {cpu['cpu family']}, model {cpu['model']})"
    kernels = machine_info().system.kernels
    return f"Measured on {default_thread_count()} cores of {name}, with the `{kernels}` kernels."


def with_block(page: str, name: str, content: str) -> str:
    start, end = f"<!-- figures: {name} -->", "<!-- end of figures -->"
    before, _, rest = page.partition(start)
    old, found, after = rest.partition(end)
    if not found or "<!-- figures:" in old:
        raise ValueError(f"the page has no block from {start} to {end}")
    return f"{before}{start}\n{content.strip()}\n\n{end}{after}"


def first_table(text: str) -> str:
    return next(part for part in text.split("\n\n") if part.startswith("|"))
