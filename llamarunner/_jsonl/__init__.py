"""The JSON-lines protocol. docs/protocol.md describes it.

`lines` and `requests` read it and do no I/O. `answers` runs one request, `conversation` orders one
client's, and `transports` finds the clients.
"""

from .transports import serve_socket, serve_stdio

__all__ = ["serve_socket", "serve_stdio"]
