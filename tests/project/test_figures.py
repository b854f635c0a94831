"""`python -m benchmarks` rewrites the marked blocks of the docs, and nothing else."""

import re
import subprocess

import pytest

from benchmarks import __main__ as command
from benchmarks.pages import machine, with_block

TABLE = "| a |\n|---|\n| \\1 |"


def block(name, content):
    return f"<!-- figures: {name} -->\n{content}\n\n<!-- end of figures -->"


def test_only_the_named_block_is_replaced():
    page = f"One\n{block('a', 'old')}\nTwo\n{block('ab', 'kept')}\n"
    new = with_block(page, "a", TABLE + "\n")
    assert new == f"One\n{block('a', TABLE)}\nTwo\n{block('ab', 'kept')}\n"
    assert with_block(new, "a", "old") == page


@pytest.mark.parametrize("page", [block("b", ""), f"<!-- figures: a -->\nProse\n{block('b', '')}"])
def test_a_block_that_is_missing_or_unclosed_is_refused(page):
    with pytest.raises(ValueError, match="figures: a"):
        with_block(page, "a", TABLE)


def test_the_pages_have_a_block_for_each_section():
    def names(page):
        return re.findall(r"<!-- figures: (\S+) -->", page.read_text("utf-8"))

    assert names(command.PAGE) == list(command.SECTIONS)
    assert names(command.README) == ["workloads"]


def test_a_failed_section_keeps_its_figures_and_the_next_is_written(tmp_path, monkeypatch):
    def run(words, **options):
        status = int("benchmarks.kernels" in words)
        return subprocess.CompletedProcess(words, status, f"{TABLE}\n\n| more |\n")

    page, readme = tmp_path / "page.md", tmp_path / "README.md"
    page.write_text(block("kernels", "old") + block("workloads", "old"))
    readme.write_text(block("workloads", "old"))
    monkeypatch.setattr(command, "PAGE", page)
    monkeypatch.setattr(command, "README", readme)
    monkeypatch.setattr(subprocess, "run", run)

    assert command.main(["kernels", "workloads"]) == 1
    headline = f"{machine()}\n\n{TABLE}"
    assert page.read_text() == block("kernels", "old") + block(
        "workloads", f"{headline}\n\n| more |"
    )
    assert readme.read_text() == block("workloads", headline)
    assert command.main(["workloads"]) == 0
