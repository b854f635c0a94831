"""A pytest plugin. trio asks each socket for the one beneath it, and Wine has no answer."""

from trio._core import _io_windows

_io_windows._get_underlying_socket = lambda socket, which=None: _io_windows._handle(
    socket if isinstance(socket, int) else socket.fileno()
)
