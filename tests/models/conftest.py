import socket

import pytest
from huggingface_hub import close_session, constants

from llamarunner._models.conversion import _reading
from tests.models.hub import Hub


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty conversion cache."""
    monkeypatch.setenv("LLAMARUNNER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def with_extra(monkeypatch):
    """As if the convert extra were installed, for what comes before llama.cpp's converter runs."""
    monkeypatch.setattr(_reading, "find_spec", lambda name: True)


@pytest.fixture
def without_extra(monkeypatch):
    monkeypatch.setattr(_reading, "find_spec", lambda name: None)


@pytest.fixture
def hub(tmp_path, monkeypatch, cache):
    """A hub on loopback, with an empty download cache and no token, here and in subprocesses."""
    server = Hub()
    # huggingface_hub reads its variables once, on import, and derives the download URL then.
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    for variable, constant, value in (
        ("HF_ENDPOINT", "ENDPOINT", server.address),
        ("HF_HUB_CACHE", "HF_HUB_CACHE", str(tmp_path / "downloads")),
        ("HF_TOKEN_PATH", "HF_TOKEN_PATH", str(tmp_path / "token")),
        ("HF_HUB_OFFLINE", "HF_HUB_OFFLINE", False),
    ):
        monkeypatch.setenv(variable, value or "0")
        monkeypatch.setattr(constants, constant, value)
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.delenv("HUGGING_FACE_HUB_TOKEN", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    # Should the library find another way to the real hub, fail before anything is sent.
    connect = socket.create_connection

    def connect_to_server_only(address, *arguments, **options):
        if address != server.server_address:
            pytest.fail(f"a test tried to reach {address}")
        return connect(address, *arguments, **options)

    monkeypatch.setattr(socket, "create_connection", connect_to_server_only)
    close_session()  # Its open connections would pass the check unseen.
    yield server
    close_session()
    server.stop()
