"""Input that is too long for the context, on Ollama's routes."""

import json

import pytest
import pytest_asyncio

from tests.server.recording import recording

LONG = "START" + " 7" * 600 + " END"


@pytest_asyncio.fixture
async def app(start):
    async with recording(await start(nCtx=256)) as recorder:
        yield recorder


def said(role, text):
    return {"role": role, "content": text}


async def test_a_history_that_fits_is_read_whole(start):
    turns = [said("user", "I am Ann."), said("assistant", "7" * 370), said("user", "Who am I?")]
    async with recording(await start(nCtx=512)) as app:
        reply = await app.answer("/api/chat", messages=turns, max_tokens=-1, max_duration_ms=0)
    assert 420 < reply["prompt_eval_count"] <= 448
    assert ("I am Ann." in app.prompt, "dropped_messages" in reply) == (True, False)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/generate", {"prompt": LONG, "system": "Be brief."}),
        ("/api/generate", {"prompt": "START" + " 7" * 200_000 + " END"}),
        ("/api/generate", {"prompt": LONG, "raw": True}),
        ("/api/generate", {"prompt": LONG, "context": [40, 41]}),
        (
            "/api/chat",
            {"messages": [said("user", LONG * 2), said("assistant", "a"), said("user", LONG)]},
        ),
        ("/api/chat", {"messages": [said("system", "8" * 999), said("user", LONG)]}),
    ],
    ids=["prompt", "huge", "raw", "context", "last turn", "two texts"],
)
async def test_it_loses_its_middle_and_leaves_room_for_the_reply(app, path, body):
    options = {"options": {"num_predict": 12}, "ignore_eos": True}
    reply = json.loads((await app.send(path, **body, **options)).text.splitlines()[-1])
    assert (reply["truncated"], reply["eval_count"]) == (True, 12)
    assert 200 < reply["prompt_eval_count"] <= 244
    assert all(text in app.prompt for text in ("START", "END", body.get("system", "")))
    for fields in ({"truncate": False}, {"shift": False}):
        refused = await app.send(path, **body, **fields)
        assert (refused.status_code, "too long" in refused.text) == (400, True)


async def test_nothing_is_cut_that_the_context_which_was_asked_for_might_hold(app):
    turns = [said("user", "7" * 300), said("assistant", "a"), said("user", "b")]
    refused = await app.send("/api/chat", messages=turns, options={"num_ctx": 512})
    assert (refused.status_code, "options.num_ctx: " in refused.text) == (400, True)
    assert (await app.answer("/api/chat", messages=turns, options={"num_ctx": 256}))["done"]
    assert (await app.answer("/api/chat", messages=turns[2:], options={"num_ctx": 512}))["done"]


async def test_the_older_embeddings_route_cuts_nothing(app):
    refused = await app.send("/api/embeddings", prompt=LONG)
    assert (refused.status_code, "too long" in refused.text) == (400, True)
    assert (await app.send("/api/embed", input=LONG)).status_code == 200
