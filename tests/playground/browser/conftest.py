"""Playwright's loop runs in the main thread until this package ends, so no test here is async."""

import sys
from pathlib import Path

import pytest

from tests.playground.browser.driver import WIDE, Tab, chromium, find_chromium
from tests.server.process import running, serving


@pytest.fixture(scope="package")
def browser():
    if not find_chromium():
        pytest.skip("there is no chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def server(browser, tiny, projector):
    """Its model writes noise, and reads pictures."""
    with serving(tiny, "--mmproj", projector, "-np", 2, "-c", 512, "-n", 24) as server:
        yield server


@pytest.fixture(scope="package")
def parrot_server(browser, thinker):
    command = [sys.executable, "-m", "tests.playground.parrot", thinker]
    with running(command, cwd=Path(__file__).parents[3]) as server:
        yield server


@pytest.fixture
def visit(browser):
    """Opens an address in a fresh profile. An error in its console fails the test."""
    visits = []

    def visit(url, viewport=WIDE, **options):
        context = browser.new_context(viewport=viewport, **options)
        visits.append((context, Tab(context.new_page(), url), "/".join(url.split("/")[:3])))
        return visits[-1][1]

    yield visit
    for context, _, _ in visits:
        context.close()
    for _, first, origin in visits:
        for tab in (first, *first.others):
            own = (origin, "data:", "blob:")
            assert tab.errors == []
            assert [url for url in tab.requests if not url.startswith(own)] == []


@pytest.fixture
def tab(visit, server):
    return visit(server.url)


@pytest.fixture
def parrot(visit, parrot_server):
    """The model says your message back. It is mounted under a prefix."""
    return visit(f"{parrot_server.url}/my/llm/")
