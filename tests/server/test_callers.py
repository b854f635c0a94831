"""API keys and `cache_salt` keep callers apart."""

import shutil
import stat

import httpx2
import openai
import pytest

from llamarunner.server import create_app
from tests.scheduling.test_shortcuts import TUNED, words
from tests.server.process import message_of
from tests.support.platforms import IS_WINDOWS
from tests.support.tiny_heads import make_cyclic
from tests.support.tiny_models import FIRST_BYTE


class Caller:
    def __init__(self, app, key):
        self.http = httpx2.AsyncClient(
            transport=httpx2.ASGITransport(app), base_url="http://app", headers={"x-api-key": key}
        )
        self.responses = openai.AsyncOpenAI(
            base_url="http://app/v1", api_key=key, http_client=self.http, max_retries=0
        ).responses

    async def timings(self, prompt, **fields):
        body = {"prompt": prompt, "n_predict": 4} | fields
        return (await self.http.post("/completion", json=body)).json()["timings"]

    async def cached(self, code, **fields):
        return (await self.timings(f"Do not forget: my locker code is {code}.", **fields))[
            "cache_n"
        ]

    async def act(self, action):
        return await self.http.post(f"/slots/0?action={action}", json={"filename": "chat"})


def callers(runner, keys="ab", **settings):
    app = create_app(runner, api_keys=list(keys), **settings)
    return [Caller(app, key) for key in keys]


async def test_a_key_cannot_spell_out_the_prompt_of_another(start):
    async def guesses(guesser):
        return [await guesser.cached(code) for code in (9999, 4899, 4821)]

    owner, guesser = callers(await start(nSeqMax=4))
    await owner.cached(4821)
    assert await guesses(guesser) == await guesses(callers(await start(nSeqMax=4))[1])
    assert await owner.cached(4821) > 20


async def test_a_replay_by_another_key_costs_what_it_does_on_a_fresh_server(start, tiny, tmp_path):
    """The model says a part of its cycle, in which nothing repeats, so only the table can guess."""
    cyclic = make_cyclic(shutil.copy(tiny, tmp_path / "cyclic.gguf"))

    async def cost(runner, caller):
        before = await runner.metrics()
        await caller.timings([*words(0, 30), FIRST_BYTE + 40], n_predict=80)
        after = await runner.metrics()
        names = ("cachedTokens", "acceptedTokens", "steps")
        return [getattr(after, name) - getattr(before, name) for name in names]

    fresh, used = await start(cyclic, **TUNED), await start(cyclic, **TUNED)
    expected = await cost(fresh, callers(fresh)[0])
    first, second = callers(used)
    assert [await cost(used, first), await cost(used, second)] == [expected, expected]
    for caller in (first, second):
        cached, accepted, steps = await cost(used, caller)
        assert cached > 30
        assert accepted > 50
        assert steps < 30


@pytest.mark.parametrize("keys", ["a", "ab"])
async def test_a_salt_divides_a_keys_cache(start, keys):
    caller, *others = callers(await start(nSeqMax=8), keys)
    salts = [None, "one", "two", "", "one", None]
    hits = [await caller.cached(1, cache_salt=salt) > 0 for salt in salts]
    assert hits == [False, False, False, False, True, True]
    for other in others:
        assert await other.cached(1, cache_salt="one") == 0
    refused = await caller.http.post("/completion", json={"prompt": "a", "cache_salt": 7})
    assert "cache_salt" in message_of(refused, 400)


async def test_a_key_that_a_proxy_adds_does_not_join_its_users(start):
    first, second, _ = callers(await start(nSeqMax=4), ["a", "b", "proxy"])
    for caller in (first, second):
        caller.http.headers["authorization"] = "Bearer proxy"
        assert await caller.cached(1) == 0


async def test_only_its_own_key_can_use_or_delete_a_response(start):
    owner, other = callers(await start())
    brief = {"model": "m", "max_output_tokens": 4, "temperature": 0}
    stored = await owner.responses.create(**brief, input="hello")
    later = brief | {"input": "And?", "previous_response_id": stored.id}

    async def knows_the_item(caller):
        item = {"type": "item_reference", "id": stored.output[0].id}
        reply = await caller.responses.create(
            **brief, input=[item, {"role": "user", "content": "?"}]
        )
        return not reply.model_extra.get("replaced_parts")

    async def assert_unknown_to(caller):
        assert not await knows_the_item(caller)
        with pytest.raises(openai.BadRequestError, match="not among the recent responses"):
            await caller.responses.create(**later)
        with pytest.raises(openai.NotFoundError):
            await caller.responses.delete(stored.id)

    await assert_unknown_to(other)
    assert await knows_the_item(owner)
    assert (await owner.responses.create(**later)).previous_response_id == stored.id
    await owner.responses.delete(stored.id)
    await assert_unknown_to(owner)


async def test_slots_and_their_files_belong_to_a_key(start, tmp_path):
    owner, other = callers(await start(), slot_save_path=tmp_path)
    await owner.cached(4821, id_slot=0)
    assert (await other.http.get("/slots")).json()[0]["n_prompt_tokens"] == 0
    assert "is empty" in message_of(await other.act("save"), 400)
    assert (await other.act("erase")).json()["n_erased"] == 0
    await other.timings("hello", id_slot=0)

    saved = (await owner.act("save")).json()["n_saved"]
    assert saved > 20
    [folder] = tmp_path.iterdir()
    assert IS_WINDOWS or stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert "no saved slot" in message_of(await other.act("restore"), 400)
    await other.act("save")
    assert (await owner.act("restore")).json()["n_restored"] == saved


async def test_a_slot_file_from_a_server_with_one_key_can_be_given_to_a_key(start, tmp_path):
    runner = await start()
    [alone] = callers(runner, "a", slot_save_path=tmp_path)
    await alone.cached(4821, id_slot=0)
    saved = (await alone.act("save")).json()["n_saved"]
    heir, _ = callers(runner, slot_save_path=tmp_path)
    folder = tmp_path / message_of(await heir.act("restore"), 400).split()[-1]
    folder.mkdir()
    (tmp_path / "chat").rename(folder / "chat")
    assert (await heir.act("restore")).json()["n_restored"] == saved
