"""What the server refuses, and that it goes on afterwards."""

import json
import os
import random
import re
from contextlib import ExitStack

import openai
import pytest

from llamarunner._fields.server import FIELD_NAMES
from llamarunner.server import _playground
from llamarunner.server._app import ROUTES
from tests.server.process import ENDLESS, HELLO, message_of, serving
from tests.support.platforms import symlink

PAGE = "http://localhost:5173"


@pytest.fixture(scope="module")
def guarded(tiny, tmp_path_factory):
    keys = tmp_path_factory.mktemp("keys") / "keys.txt"
    keys.write_text("# ours\r\nthird\r\n\r\n", encoding="utf-8-sig")
    flags = ("--api-key", "first,second", "--api-key-file", keys, "--cors-origins", PAGE)
    with serving(tiny, *flags, "-np", 1, "--max-queue", 2, "--max-body-mib", 1) as server:
        server.http.headers["X-Api-Key"] = "first"
        yield server


def test_it_listens_on_loopback(server):
    assert server.address[0] == "127.0.0.1"


@pytest.mark.parametrize("key", ["first", "second", "third"])
def test_each_key_works(guarded, key):
    with guarded.openai(api_key=key) as client:
        assert len(client.models.list().data) == 1


@pytest.mark.parametrize("key", [b"", b"firs", b"first,second", b"# ours", b"\xff"])
def test_other_keys_reach_only_health(guarded, key):
    for path in ("/props", "/metrics", "/slots", "/v1/models"):
        message_of(guarded.http.get(path, headers={b"X-Api-Key": key}), 401)
    assert guarded.http.get("/health", headers={b"X-Api-Key": key}).status_code == 200


@pytest.mark.parametrize(
    "route", ROUTES + _playground.ROUTES, ids=lambda route: route.paths.split()[0]
)
def test_every_route_has_the_same_guards(guarded, route):
    def status(content=b"{}", **headers):
        path = re.sub("{.*}", "0", route.paths.split()[0])
        return guarded.http.request(
            route.method, path, content=content, headers=headers
        ).status_code

    assert status(**{"X-Api-Key": "wrong"}) == (200 if "/health" in route.paths else 401)
    assert status(Origin="http://other") == 403
    if route.method == "POST":
        assert (status(b" " * (2**20 + 1)), status(b"[" * 999)) == (413, 400)


@pytest.mark.parametrize(
    ("authorization", "key", "status"),
    [
        ("Basic dXNlcjpwYXNz", "first", 200),
        ("Bearer of-the-proxy", "first", 200),
        ("Bearer first", "wrong", 200),
        ("Basic first", "wrong", 401),
        ("Bearer", "", 401),
    ],
)
def test_a_right_key_in_either_header_is_enough(guarded, authorization, key, status):
    headers = {"Authorization": authorization, "X-Api-Key": key}
    assert guarded.http.get("/v1/models", headers=headers).status_code == status


def test_llama_servers_variable_names_a_file_of_keys(tiny, tmp_path):
    (keys := tmp_path / "keys.txt").write_text("filed\n")
    with serving(tiny, env=os.environ | {"LLAMA_ARG_API_KEY_FILE": str(keys)}) as server:
        message_of(server.http.get("/props"), 401)
        assert server.http.get("/props", headers={"X-Api-Key": "filed"}).status_code == 200


@pytest.mark.parametrize("name", ["LLAMA_ARG_SSL_KEY_FILE", "LLAMA_ARG_SSL_CERT_FILE"])
def test_llama_servers_variables_for_tls_are_refused(cli, monkeypatch, name):
    monkeypatch.setenv(name, "server.pem")
    assert "has no TLS" in cli("serve", "-m", "missing.gguf", "--port", 0).error()


def test_the_client_understands_a_wrong_key(guarded):
    with guarded.openai(api_key="wrong") as client, pytest.raises(openai.AuthenticationError):
        client.chat.completions.create(model="any", messages=HELLO)


def test_only_listed_pages_get_in(server, guarded):
    def posted(to, origin):
        return to.http.post("/tokenize", json={}, headers={"Origin": origin})

    assert posted(guarded, PAGE).headers["access-control-allow-origin"] == PAGE
    for refused in (posted(server, PAGE), posted(guarded, "null"), posted(guarded, PAGE + "0")):
        assert "--cors-origins" in message_of(refused, 403)
        assert "access-control-allow-origin" not in refused.headers
    asking = {"Origin": PAGE, "Access-Control-Request-Method": "POST", "X-Api-Key": ""}
    assert guarded.http.options("/completion", headers=asking).status_code == 200
    assert server.http.options("/completion", headers=asking).status_code == 404


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_queue_refuses_and_disconnects_empty_it(guarded, stream):
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(guarded.send("/completion", ENDLESS | {"stream": stream}))
        guarded.wait_for_load(running=1, waiting=2)
        refused = guarded.http.post("/completion", json=ENDLESS)
        assert "queue" in message_of(refused, 503)
        assert refused.headers["Retry-After"] == "1"
        assert guarded.get("/health")["slots_processing"] == 1
        message_of(guarded.http.get("/slots?fail_on_no_slot=1"), 503)
    guarded.wait_until_idle()
    assert len(guarded.post("/completion", prompt="a", n_predict=1, n=3)) == 3


def test_a_large_body_is_refused(server):
    body = json.dumps({"content": "a" * 2**20}).encode()
    for content in (body, iter([body[:9], body[9:]])):  # with a length, and in chunks
        assert "1,048,576" in message_of(server.http.post("/tokenize", content=content), 413)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"a":' + b"[" * 100 + b"]" * 100 + b"}", "nested"),
        (b"[" * 100_000, "nested"),
        (b'{"content": "a"', "not JSON"),
        (b'{"content": "\xff"}', "not JSON"),
        (b'{"content": ' + b"9" * 9999 + b"}", "not JSON"),
        (b'{"tokens":[' + b"1," * 500_000 + b"1]}", "500,000 values"),
        (b"[]", "expected an object"),
    ],
    ids=range(7),
)
def test_a_bad_body_is_refused(server, body, cause):
    assert cause in message_of(server.http.post("/tokenize", content=body), 400)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_body_as_a_shell_saves_it(server, encoding):
    text = '{"prompt": "é\\ud800",\r\n "n_predict": 2.0, "logit_bias": [[40, -Infinity]]}\r\n'
    reply = server.http.post("/completion", content=text.encode(encoding)).json()
    assert (reply["prompt"], reply["tokens_predicted"]) == ("é\ufffd", 2)


def test_media_is_never_fetched(server, tmp_path):
    file = tmp_path / "a.png"
    file.touch()
    for url in (f"{server.url}/health", file.as_uri(), str(file), "data:image/png,abc"):
        content = [{"type": "image_url", "image_url": {"url": url}}]
        shown = server.post("/apply-template", messages=[HELLO[0] | {"content": content}])
        assert f"[An image ({url}) is left out here: only inline data" in shown["prompt"]


def test_slot_files_stay_in_their_folder(server, slot_folder, tmp_path):
    outside = tmp_path / "outside"
    outside.write_text("mine")
    symlink(slot_folder / "link", outside)
    (slot_folder / "folder").mkdir()
    (slot_folder / "notes").write_text("not a state")
    server.post("/completion", prompt="a", n_predict=1, id_slot=0)
    relative = f"../{tmp_path.name}/outside"
    for name in (relative, str(outside), "link", "folder", "..", "", "a\0", "a\\b", "é" * 200):
        for action in ("save", "restore"):
            assert server.refusal(f"/slots/0?action={action}", filename=name).startswith("filename")
    assert outside.read_text() == "mine"
    refusal = server.refusal("/slots/0?action=restore", filename="notes")
    assert "notes" in refusal
    assert str(slot_folder) not in refusal


def test_no_value_of_any_field_is_a_server_error(server):
    values = [None, True, -1, 0, 2, 1e99, 2**70, "", "a", "\ud800", [], [None], [[]], [1, "a"], {}]
    values += [{"type": 1}, [{}], [{"id": "a"}], float("nan"), [{"role": "user", "content": [1]}]]
    values += [[{"role": "assistant", "tool_calls": [{"function": 1}]}], [{"type": "dist"}]]
    names = [*FIELD_NAMES, "prompt", "messages", "tools", "tool_choice", "stream_options", "input"]
    names += ["logprobs", "content", "tokens", "input_extra", "input_prefix", "model", "filename"]
    paths = ["/completion", "/v1/completions", "/v1/chat/completions", "/infill", "/tokenize"]
    paths += ["/detokenize", "/apply-template", "/v1/embeddings", "/slots/1?action=restore"]
    paths += ["/v1/responses"]
    valid = {"prompt": "a", "messages": HELLO, "input": "a", "input_prefix": "", "input_suffix": ""}
    choose = random.Random(1)
    for _ in range(600):
        body = valid | {"max_tokens": 2}
        body |= {choose.choice(some): choose.choice(values) for some in (names, names[-13:])}
        response = server.http.post(path := choose.choice(paths), content=json.dumps(body))
        assert response.status_code in (200, 400), (path, body, response.text)
