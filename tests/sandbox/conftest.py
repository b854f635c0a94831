import textwrap

import pytest
import pytest_asyncio

from llamarunner._host import helpers
from tests.support.platforms import SANDBOX
from tests.support.running import starter

_STAND_IN = """
import runpy, sys
runpy.run_path({entry!r})["prepare_imports"]()
from llamarunner._backends.sandbox import worker
{source}
worker._Worker._start = on_request
worker.main(*sys.argv[4:])
"""


@pytest_asyncio.fixture
async def start(tiny):
    async with starter(tiny, sandbox=SANDBOX) as start:
        yield start


@pytest.fixture
def take_over_worker(tmp_path, monkeypatch):
    """Later workers start and confine themselves as usual, then call the source's `on_request`."""
    entry = str(helpers._ENTRY)

    def take_over(source):
        script = tmp_path / "stand_in.py"
        script.write_text(_STAND_IN.format(entry=entry, source=textwrap.dedent(source)))
        monkeypatch.setattr(helpers, "_ENTRY", script)

    return take_over
