"""The playground's own origin, and what a page with a rebound DNS name can learn."""

import json
import shutil
import socket

import pytest

from llamarunner.server._app import ROUTES
from tests.server.process import HELLO, command, message_of, running, serving
from tests.support import tiny_models

REBOUND = "rebound.test:8080"
PROXY = "https://llm.example.test"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("private")


@pytest.fixture(scope="module")
def namesakes(folder, tiny, hybrid):
    """Two models whose files have the same name."""
    flags = ["-t", 1, "--metrics", "--cors-origins", PROXY]
    for name, model in (("a", tiny), ("b", hybrid)):
        (folder / name).mkdir()
        flags += ["-m", shutil.copy(model, folder / name / "model.gguf")]
    with running(command(*flags)) as server:
        yield server


def status_for(server, origin, host, **more):
    headers = {"Origin": origin, "Host": host} | more
    return server.http.get("/v1/models", headers=headers).status_code


@pytest.mark.parametrize("host", ["localhost:9000", "127.0.0.1:8080", "[::1]:8080", "localhost"])
def test_a_page_on_loopback_may_call_its_own_server(server, host):
    assert status_for(server, f"http://{host}", host) == 200


@pytest.mark.parametrize(
    ("origin", "host"),
    [
        (f"http://{REBOUND}", REBOUND),
        ("http://localhost.rebound.test", "localhost.rebound.test"),
        ("http://127.0.0.1.rebound.test", "127.0.0.1.rebound.test"),
        ("http://localhost:3000", "localhost:8080"),
        ("null", "localhost:8080"),
        ("http://[", "["),
    ],
)
def test_no_other_page_may(server, origin, host):
    assert status_for(server, origin, host) == 403


def test_behind_a_proxy_the_browser_vouches_for_the_page(server, namesakes):
    same = {"Sec-Fetch-Site": "same-origin"}
    assert status_for(server, "http://localhost:81", "127.0.0.1:8080", **same) == 200
    assert status_for(server, f"http://{REBOUND}", REBOUND, **same) == 403
    assert status_for(server, PROXY, "127.0.0.1:8080", **same) == 403
    assert status_for(namesakes, PROXY, "127.0.0.1:8080", **same) == 200


def test_the_name_given_to_host_is_ours(tiny):
    # A spelling of 127.0.0.1 that the resolver knows, but that is not an address to Python.
    assert socket.gethostbyname("127.1") == "127.0.0.1"
    with serving(tiny, "--host", "127.1") as server:
        assert status_for(server, "http://127.1:80", "127.1:80") == 200
        assert status_for(server, "http://127.2:80", "127.2:80") == 403


def test_no_webui_turns_off_the_page_and_its_origin(server, tiny):
    assert server.http.get("/").headers["content-type"].startswith("text/html")
    assert server.get("/props")["ui"] is True
    with serving(tiny, "--no-webui") as plain:
        message_of(plain.http.get("/"), 404)
        assert plain.get("/props")["ui"] is False
        assert status_for(plain, "http://localhost", "localhost") == 403


def everything_said(server, host, **named):
    body = named | {"messages": HELLO, "prompt": "a", "input": "a", "max_tokens": 1}
    body |= {"max_output_tokens": 1, "options": {"num_predict": 1}}
    said = ""
    for route in ROUTES:
        path = route.paths.split()[0].replace("{id:path}", "missing").replace("{id}", "0")
        content = json.dumps(body) if route.method == "POST" else None
        params = named if content or "metrics" not in path else {}
        said += server.http.request(
            route.method, path, content=content, params=params, headers={"Host": host}
        ).text
    return said


def test_a_foreign_host_learns_no_path(folder, tiny):
    model, adapter = (
        shutil.copy(tiny, folder),
        tiny_models.write_lora(folder / "style.gguf", seed=1),
    )
    with serving(model, "--lora", adapter) as server:
        assert json.dumps(str(adapter)) in everything_said(server, "localhost")
        said = everything_said(server, REBOUND)
    assert folder.name not in said
    assert tiny.name in said
    assert "style.gguf" in said


def test_behind_a_proxy_each_listed_name_reaches_its_model(namesakes, folder):
    foreign = {"Host": REBOUND}
    listed = namesakes.http.get("/v1/models", headers=foreign).json()["data"]
    assert [entry["id"] for entry in listed] == ["model.gguf", "model.gguf-2"]
    for entry, name in zip(listed, "ab", strict=True):
        assert folder.name not in everything_said(namesakes, REBOUND, model=entry["id"])
        path = str(folder / name / "model.gguf")
        assert (
            namesakes.post("/completion", model=entry["id"], prompt="a", n_predict=1)["model"]
            == path
        )
        body = {"model": path, "prompt": "a", "n_predict": 1}
        assert (
            namesakes.http.post("/completion", json=body, headers=foreign).json()["model"]
            == entry["id"]
        )
    assert folder.name not in everything_said(namesakes, REBOUND)
    assert folder.name in everything_said(namesakes, "llm.example.test")
