"""The page's files, and the routes that check, import and export what it sets."""

import base64
import json
import re
from pathlib import Path

import anyio.to_thread
import pytest

from llamarunner import LlamaRunner
from llamarunner._fields.input_files import read_samplers
from llamarunner._options.samplers import SAMPLERS, SAMPLERS_READING
from llamarunner.server import _playground
from tests.chat.families import WEATHER
from tests.playground.calls import WARM
from tests.server.process import HELLO, assert_no_server_error, message_of, serving
from tests.support.platforms import SANDBOX_FLAG

STATIC = Path(_playground.__file__).with_name("static")
SAMPLES = Path(__file__).parents[1] / "cli/samples"


@pytest.fixture
def playground(start, connect):
    async def playground(**settings):
        return await connect(await start(), **settings)

    return playground


async def test_the_page_needs_no_key_and_no_model(connect):
    http = (await connect(LlamaRunner(), api_keys=["k"])).http
    for file in STATIC.iterdir():
        path = "/" if file.name == "index.html" else f"/playground/static/{file.name}"
        response = await http.get(path)
        assert response.content == file.read_bytes()
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "require-trusted-types-for 'script'" in policy
        assert "unsafe" not in policy
        again = await http.get(path, headers={"If-None-Match": response.headers["etag"]})
        assert (again.status_code, again.content) == (304, b"")
    message_of(await http.get("/playground/static/missing.js"), 404)
    for route in _playground.ROUTES:
        message_of(await http.request(route.method, route.paths), 401)


def test_the_page_writes_no_markup_and_names_no_other_host():
    for file in STATIC.iterdir():
        text = file.read_text(encoding="utf-8").replace("http://www.w3.org/2000/svg", "")
        assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|https?://", text), file.name


async def test_the_forms_cover_the_idl(playground):
    facts = (await (await playground()).http.get("/playground/facts")).json()
    stages, keys = facts["forms"]["stages"], facts["forms"]["keys"]
    assert list(stages) == list(SAMPLERS)
    for key, kinds in SAMPLERS_READING.items():
        assert {kind for kind in stages if key in stages[kind]["keys"]} == set(kinds)
        assert keys[key]["description"]
    assert list(keys["logitBias"]["items"]["properties"]) == ["token", "bias"]
    (model,) = facts["models"]
    assert (model["name"], model["readsPictures"]) == ("tiny-llama", False)
    assert model["samplers"][-1] == {"type": "dist"}


async def test_every_field_gets_its_own_error(playground):
    playground = await playground()
    stack = [
        {"type": "top-p", "topP": 2, "minKeep": "x"},
        {"type": "logit-bias", "logitBias": [{}]},
    ]
    given = {"samplers": stack, "seed": -1, "max_tokens": 1.5, "tools": [WEATHER, WEATHER]}
    errors = (await playground.call("check", **given))["errors"]
    assert [error["path"] for error in errors] == [
        *("samplers[0].topP", "samplers[0].minKeep", "samplers[1].logitBias[0].token"),
        *("seed", "max_tokens", "tools[1].function.name"),
    ]
    for stack, path in (([{"type": "dist"}, *WARM], "samplers[1]"), (WARM * 32, "samplers")):
        (error,) = (await playground.call("check", samplers=stack))["errors"]
        assert error["path"] == path
    assert await playground.call("check", samplers=WARM, tools=[WEATHER], seed=0) == {"errors": []}


async def test_importing_reads_what_the_command_line_reads(playground):
    playground = await playground()

    async def imported(name, data):
        return await playground.post("import", name=name, data=base64.b64encode(data).decode())

    expected = read_samplers(str(SAMPLES / "stack.json"))
    for name, data in (
        ("a.json", (SAMPLES / "stack.json").read_text().encode("utf-16")),
        ("a.toml", (SAMPLES / "stack.toml").read_bytes()),
        ("a.YML", "".join(f"- {json.dumps(stage)}\n" for stage in expected).encode()),
    ):
        assert (await imported(name, data)).json() == {"samplers": expected}
    misspelled = await imported("mine.json", b'[{"type": "top-k", "topk": 1}]')
    assert re.match(r"mine.json: samplers\[0\].topk: .*topK", message_of(misspelled, 400))
    assert "limit of 256 KiB" in message_of(await imported("a.json", b" " * 2**19), 400)


@pytest.mark.parametrize("stack", [[], read_samplers(str(SAMPLES / "stack.json"))])
async def test_an_exported_file_gives_the_same_reply(playground, cli, tiny, tmp_path, stack):
    playground = await playground()
    reply = await playground.reply(samplers=stack, seed=5)
    exported = await playground.call("export", **reply.body, url="http://localhost/")
    (file := tmp_path / "samplers.json").write_text(exported["file"])
    flags = ("-m", tiny, "-t", 1, "-fa", "off", "--samplers", file, "--seed", 5, "-n", 24)
    output = await anyio.to_thread.run_sync(cli, "run", *flags, "--json", "-p", "hello")
    assert json.loads(output.ok())["response"] == reply.text()


@pytest.fixture(scope="module")
def opinionated(tiny):
    """A server whose defaults would change a request's stack."""
    flags = ("--seed", 3, "--logit-bias", "100+4", "--grammar", "root ::= [a-z]+", "-n", 9)
    with serving(tiny, *flags, SANDBOX_FLAG) as server:
        yield server


def test_the_servers_defaults_apply_once(opinionated):
    (model,) = opinionated.get("/playground/facts")["models"]
    assert (model["samplers"][0]["type"], model["samplers"][-1]["seed"]) == ("logit-bias", 3)
    body = {"messages": HELLO, "samplers": model["samplers"]}
    events = opinionated.post("/playground/reply", **body, stream=True)
    text = "".join(event["step"]["content"] for event in events if event["type"] == "step")
    assert next(each for each in events if each["type"] == "context")["context"]["isConstrained"]

    curl = opinionated.post("/playground/export", **body, url="http://localhost/")["curl"]
    for fields in ({"messages": HELLO}, json.loads(curl.split("END'")[1].removesuffix("END\n"))):
        whole = opinionated.post("/v1/chat/completions", **fields)
        assert whole["choices"][0]["message"]["content"] == text


def test_a_foreign_host_learns_no_path(opinionated, tiny):
    body = {"messages": HELLO, "samplers": [], "url": "http://proxy.example/"}
    for host, is_shown in (("localhost", True), ("proxy.example", False)):
        facts = opinionated.http.get("/playground/facts", headers={"Host": host})
        exported = opinionated.http.post("/playground/export", json=body, headers={"Host": host})
        assert [tiny.parent.name in each.text for each in (facts, exported)] == [is_shown] * 2


def test_odd_values_are_the_clients_fault(opinionated):
    chat = {"messages": [dict(HELLO[0])], "samplers": [{"type": "top-k", "topK": 3}], "seed": 1}
    events = opinionated.post("/playground/reply", **chat, stream=True)
    context = next(each for each in events if each["type"] == "context")["context"]
    position = {"context": context | {"prompt": [50, 51]}, "tokens": [100]}
    position["steps"] = [{"count": 1, "content": "a", "reasoning": ""}]
    fingerprint = position["context"]["fingerprint"]
    for route, valid in (
        ("check", chat | {"max_tokens": 2, "tools": [{"function": {"name": "a"}}]}),
        ("export", chat | {"url": "http://localhost/"}),
        ("import", {"name": "a.json", "data": "W10="}),
        ("markdown", {"text": "a"}),
    ):
        assert_no_server_error(opinionated, f"/playground/{route}", valid)
    for odd in ({"tokens": [10**6]}, {"steps": [{}]}, {"context": {"fingerprint": fingerprint}}):
        refusal = opinionated.refusal("/playground/trace", **chat, position=position | odd)
        assert refusal.startswith("position.")
    assert opinionated.refusal("/playground/reply", **chat) == "stream: must be true"
