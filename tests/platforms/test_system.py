"""What the C library and the system give differently on each."""

import datetime
import os
import socket
import struct

import pytest

from llamarunner import OptionError
from llamarunner._host.cpus import default_thread_count, fastest_cores
from llamarunner._host.memory import INSTALLED_BYTES, measure_memory


def cpu_sets(*cpus):
    """Windows's list, from each CPU's core and class of efficiency."""
    return b"".join(
        struct.pack("<IIIHBBBBB13x", 32, 0, 256 + index, 0, index, core, 0, 0, efficiency)
        for index, (core, efficiency) in enumerate(cpus)
    )


HYBRID = cpu_sets((0, 1), (0, 1), (2, 1), (2, 1), (4, 0), (5, 0), (6, 0))


@pytest.mark.parametrize(("allowed", "count"), [(0, 2), (0b0000011, 1), (0b1110000, 3)])
def test_windows_counts_the_fastest_cores_that_are_allowed(allowed, count):
    assert fastest_cores(HYBRID, allowed) == count


def test_this_machine_has_cores_and_memory():
    assert 1 <= default_thread_count() <= os.cpu_count()
    assert 0 < measure_memory().free <= INSTALLED_BYTES


async def dated(runner, form):
    template = f"{{{{ strftime_now('{form}') }}}}{{{{ messages[0].content }}}}"
    messages = [{"role": "user", "content": ""}]
    return await runner.formatChat({"messages": messages, "chatTemplate": template})


async def test_a_template_may_write_a_date_without_zeros(start):
    runner, before = await start(), datetime.date.today()
    written = await dated(runner, "%-d/%-m 100%%-")
    assert written in [f"{day.day}/{day.month} 100%-" for day in (before, datetime.date.today())]


async def test_a_date_format_that_the_c_library_lacks_ends_no_process(start):
    runner = await start()
    try:
        assert await dated(runner, "%Q") in ("%Q", "Q")
    except OptionError as error:
        assert "failed to format time" in str(error)  # noqa: PT017


def test_a_port_that_is_taken_is_named_with_the_systems_reason():
    listening = pytest.importorskip("llamarunner.server._hosting").listening
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with (
            pytest.raises(OSError, match=f"cannot listen on 127.0.0.1:{port}: ") as caught,
            listening("127.0.0.1", port),
        ):
            pass
        with socket.socket() as other, pytest.raises(OSError) as plain:  # noqa: PT011
            other.bind(("127.0.0.1", port))
    assert caught.value.strerror.endswith(f": {plain.value.strerror}")
