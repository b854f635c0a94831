"""The docs' code runs, and their links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.platforms import IS_WINDOWS

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
_BLOCK = re.compile(r"(<!-- not run -->\n)?^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_INTERPRETERS = {"python": [sys.executable, "-c"], "sh": ["bash", "-euo", "pipefail", "-c"]}
_INTERNAL_HEADER = re.compile(r"llama-(?!cpp)|ggml-.*(impl|common)|chat|jinja/|json|traits")


def programs():
    for page in PAGES:
        marks = () if page.name in ("README.md", "tutorial.md") else pytest.mark.slow
        for number, (skipped, language, code) in enumerate(_BLOCK.findall(page.read_text()), 1):
            if not skipped:
                command = [*_INTERPRETERS[language], code]
                yield pytest.param(command, id=f"{page.name}-{number}", marks=marks)
    for example in sorted(ROOT.glob("examples/*.py")):
        # Their models are large: see tests/asking.
        if example.name not in ("assistant.py", "document_service.py"):
            yield pytest.param([sys.executable, example], id=example.name)


def _without_a_shell(code, scripts):
    if not re.fullmatch(r"llamarunner [^\n|<>$]*\n", code):
        pytest.skip("Windows has no bash, and this is more than one plain command")
    program, *arguments = shlex.split(code, comments=True)
    return [Path(scripts, program), *arguments]


@pytest.mark.parametrize("command", list(programs()))
def test_example_runs(command, tmp_path):
    scripts = sysconfig.get_path("scripts")
    if IS_WINDOWS and command[0] == "bash":
        command = _without_a_shell(command[-1], scripts)
    path = os.pathsep.join([scripts, os.environ["PATH"]])
    finished = subprocess.run(
        command,
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    assert "Traceback" not in finished.stderr


def _prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def _anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", _prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _links(page):
    """Each one's file and anchor."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", _prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in _links(page)
        if not target.exists() or (anchor and anchor not in _anchors(target))
    ]
    assert broken == []


def test_contributing_names_every_internal_header():
    """Whoever moves the engine's pin goes by that list."""
    listed = (ROOT / "CONTRIBUTING.md").read_text()
    sources = "".join(path.read_text() for path in ROOT.glob("csrc/*/*"))
    included = set(re.findall(r"#include <(\S+\.h(?:pp)?)>", sources))
    internal = {name for name in included if _INTERNAL_HEADER.match(name)}
    assert "llama-model.h" in internal
    assert sorted(name for name in internal if f"`{name}`" not in listed) == []
