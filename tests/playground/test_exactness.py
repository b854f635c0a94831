"""A trace, and a reply that goes on from a rival, have exactly the context of their token."""

import re

import pytest
import pytest_asyncio

from llamarunner.server._playground import resuming
from tests.chat.families import FAMILIES, WEATHER
from tests.playground.calls import WARM, logprobs, with_picture
from tests.playground.parrot import Parrot
from tests.server.process import events_of, message_of
from tests.support import tiny_models
from tests.support.running import SMOL, generate, read

CALL = FAMILIES["qwen3"].write([("weather", {"city": "Oslo", "days": 2})])
THOUGHT = "<think>\nhello there, in the end\n</think>\n\nthe answer is 7"
PENALIZED = [{"type": "penalties", "penaltyRepeat": 1.5}, *WARM]
SPELL_OUT = [{"type": "logit-bias", "logitBias": [{"token": 3 + ord(c), "bias": 40} for c in "he"]}]


def close_to(expected):
    return pytest.approx(expected, abs=1e-5)


@pytest_asyncio.fixture
async def parrot(connect, thinker):
    async with Parrot() as runner:
        await runner.initialize({"context": {"nThreads": 1, "flashAttn": True}}, thinker)
        playground = await connect(runner)

        async def say(text, **fields):
            messages = [{"role": "user", "content": text}]
            return await playground.reply(messages=messages, max_tokens=200, **fields)

        playground.say, playground.runner = say, runner
        yield playground


async def _assert_is_scored_as_its_ids_are(runner, reply):
    prompt = reply.context["prompt"]
    options = {"prompt": prompt + reply.ids, "output": "logprobs", "cachePrompt": False}
    expected = (await runner.evaluate(options))[len(prompt) - 1 :].tolist()
    assert [token["logprob"] for token in reply.tokens] == close_to(expected)


async def test_the_models_row_is_what_was_streamed(start, connect, any_architecture):
    playground = await connect(await start(any_architecture))
    reply = await playground.reply()
    assert len(reply.tokens) == 24
    for index in (23, 0, 11, 12):
        token = reply.tokens[index]
        model, top_k, _, dist = await playground.trace(reply, index)
        assert logprobs(model)[token["id"]] == close_to(token["logprob"])
        assert [model["index"], top_k["candidates"], dist["index"]] == [-1, 12, 2]


async def test_a_reply_goes_on_from_a_rival(start, connect, any_architecture):
    runner = await start(any_architecture)
    playground = await connect(runner)
    reply = await playground.reply()
    for index in (0, 9):
        rivals = logprobs((await playground.trace(reply, index))[0])
        rival = next(token for token in reversed(rivals) if token != reply.ids[index])
        resumed = await playground.resume(reply, index, rival, samplers=[])
        kept = [*reply.ids[:index], rival]
        greedy = await generate(runner, reply.context["prompt"] + kept, 23 - index)
        assert resumed.ids == kept + greedy.tokens
        assert resumed.tokens[index]["logprob"] == close_to(rivals[rival])
        assert resumed.text() == await runner.detokenize(resumed.ids)


async def test_the_last_row_is_what_the_token_was_drawn_from(start, connect):
    runner = await start()
    playground = await connect(runner)
    reply = await playground.reply(samplers=PENALIZED)
    options = {"messages": reply.body["messages"], "maxGeneratedTokens": 24, "topLogprobs": 12}
    samplers = [*PENALIZED, {"type": "dist", "seed": 1}]
    options |= {"samplers": samplers, "postSamplingLogprobs": True}
    drawn = await read(runner.createChatStream(options))
    assert drawn.tokens == reply.ids
    last = [entry for chunk in drawn.chunks for entry in chunk.logprobs or ()][20]
    expected = {each.token: each.logprob for each in last.top}
    assert logprobs((await playground.trace(reply, 20))[-1]) == close_to(expected)


async def test_text_that_would_tokenize_otherwise_keeps_its_ids(start, connect):
    runner = await start()
    playground = await connect(runner)
    reply = await playground.reply(samplers=[*SPELL_OUT, {"type": "temperature", "temp": 6}])
    assert await runner.tokenize(reply.text()[:20]) != reply.ids[:20]
    resumed = await playground.resume(reply, 20, 3 + ord("z"))
    assert resumed.ids[:21] == [*reply.ids[:20], 3 + ord("z")]
    assert resumed.kept_steps < 20
    await _assert_is_scored_as_its_ids_are(runner, resumed)


@pytest.mark.parametrize("prefills", [4, 0], ids=["prefilled", "forced"])
@pytest.mark.parametrize(
    ("before", "reasoning", "content"),
    [
        ("<think>\nhello there,", "hello there,Zin the end\n", "the answer is 7"),
        (THOUGHT[:-2], "hello there, in the end\n", "the answer isZ7"),
    ],
    ids=["reasoning", "answer"],
)
async def test_going_on_in_a_reply_that_reasons(
    parrot, monkeypatch, prefills, before, reasoning, content
):
    monkeypatch.setattr(resuming, "_MOST_PREFILLS", prefills)
    reply = await parrot.say(THOUGHT)
    index = len(await parrot.runner.tokenize(before))
    resumed = await parrot.resume(reply, index, 3 + ord("Z"))
    assert resumed.ids == [*reply.ids[:index], 3 + ord("Z"), *reply.ids[index + 1 :]]
    # The rival takes the place of one token, which may be more than the space.
    replaced = reply.tokens[index]["text"][1:]
    assert resumed.text("reasoning").replace("Z", "Z" + replaced) == reasoning
    assert resumed.text().replace("Z", "Z" + replaced) == content
    assert (resumed.kept_steps > 0) == (prefills > 0)
    await _assert_is_scored_as_its_ids_are(parrot.runner, resumed)


async def test_a_rival_can_end_the_reasoning_or_the_reply(parrot):
    reply = await parrot.say(THOUGHT)
    (closing,) = await parrot.runner.tokenize("</think>")
    resumed = await parrot.resume(reply, 3, closing)
    assert resumed.text("reasoning") == "hello"
    assert resumed.text().startswith("re, in the end")
    ended = await parrot.resume(reply, 3, tiny_models.EOS)
    assert (ended.ids, ended.ending["reason"]) == (reply.ids[:3], "eos")


@pytest.mark.parametrize("choice", ["auto", "required"])
async def test_going_on_inside_a_tool_call(parrot, choice):
    reply = await parrot.say(CALL, tools=[WEATHER], tool_choice=choice)
    index = reply.ids.index(3 + ord("O"))
    resumed = await parrot.resume(reply, index, 3 + ord("A"))
    arguments = "".join(call["arguments"] for step in resumed.steps for call in step["calls"])
    assert (arguments, resumed.ending["reason"]) == ('{"city": "Aslo", "days": 2}', "tool-calls")
    await _assert_is_scored_as_its_ids_are(parrot.runner, resumed)

    place = {"position": resumed.position(index + 1), "url": "http://localhost/"}
    assert (await parrot.call("export", **reply.body, **place))["difference"] == "tokens"

    position = reply.position(reply.ids.index(3 + ord("2")), 3 + ord("x"))
    refused = await parrot.post("reply", **reply.body, position=position, stream=True)
    assert "a grammar does not allow it" in events_of(refused.text)[-1]["error"]["message"]


async def test_tokens_that_are_part_of_a_character(parrot):
    reply = await parrot.say("a😀b")
    assert [token.get("bytes") for token in reply.tokens[1:5]] == [[b] for b in "😀".encode()]
    resumed = await parrot.resume(reply, 4, 3 + "😁".encode()[3])
    assert resumed.text() == "a😁b"
    await _assert_is_scored_as_its_ids_are(parrot.runner, resumed)
    top = (await parrot.trace(reply, 3, samplers=_only(reply.ids[3])))[1]["top"][0]
    assert (top["id"], top["bytes"], "text" in top) == (reply.ids[3], [0x98], False)


def _only(token):
    return [{"type": "logit-bias", "logitBias": [{"token": token, "bias": 100}]}]


async def test_a_picture_is_part_of_the_context(start, connect, projector):
    runner = await start()
    await runner.loadProjector(projector)
    playground = await connect(runner)
    replies = [await playground.reply(messages=with_picture(n), samplers=PENALIZED) for n in (1, 2)]
    assert replies[0].context == replies[1].context
    assert replies[0].tokens[0]["logprob"] != close_to(replies[1].tokens[0]["logprob"])
    for index in (0, 15):
        for reply in replies:
            token = reply.tokens[index]
            stages = await playground.trace(reply, index)
            assert [stage["index"] for stage in stages] == [-1, 0, 1, 2, 3]
            assert logprobs(stages[0])[token["id"]] == close_to(token["logprob"])

    # The penalties count the same tokens as they did in the stream.
    picture = reply.body["messages"][0]["content"][0]["image_url"]["url"].partition(",")[2]
    content = [{"type": "image", "data": picture}, {"type": "text", "text": "what"}]
    options = {"messages": [{"role": "user", "content": content}], "maxGeneratedTokens": 16}
    options |= {"samplers": [*PENALIZED, {"type": "dist", "seed": 1}], "topLogprobs": 12}
    drawn = await read(runner.createChatStream(options | {"postSamplingLogprobs": True}))
    expected = {each.token: each.logprob for each in drawn.last.logprobs[-1].top}
    assert logprobs(stages[-1]) == close_to(expected)

    rivals = logprobs(stages[0])
    rival = next(token for token in rivals if token != reply.ids[15])
    resumed = await playground.resume(reply, 15, rival)
    assert resumed.ids[:16] == [*reply.ids[:15], rival]
    assert resumed.tokens[15]["logprob"] == close_to(rivals[rival])

    body = reply.body | {"samplers": [*WARM, *_only(10**6)], "position": reply.position(15)}
    refused = await playground.post("trace", **body)
    assert refused.json()["error"]["path"] == "samplers[2].logitBias[0].token"


async def test_the_adapters_are_those_that_wrote_the_reply(start, connect, tmp_path):
    runner = await start()
    adapter = await runner.loadAdapter(tiny_models.write_lora(tmp_path / "a.gguf", seed=1))
    playground = await connect(runner, adapters={"mine": adapter})
    reply = await playground.reply()
    scaled = await playground.http.post("/lora-adapters", json=[{"id": adapter, "scale": 0}])
    assert scaled.status_code == 200
    assert (await playground.reply()).ids != reply.ids
    token = reply.tokens[5]
    assert logprobs((await playground.trace(reply, 5))[0])[token["id"]] == close_to(
        token["logprob"]
    )
    resumed = await playground.resume(reply, 5, token["id"])
    assert resumed.tokens[5]["logprob"] == close_to(token["logprob"])


async def test_a_chat_whose_old_turns_were_dropped(start, connect):
    runner = await start(nCtx=256)
    playground = await connect(runner)
    turn = [{"role": "user", "content": "x" * 30}, {"role": "assistant", "content": "y" * 30}]
    messages = [*turn * 6, {"role": "user", "content": "hello"}]
    reply = await playground.reply(messages=messages, drop_old_turns=True)
    assert reply.ending["droppedMessages"] > 0
    resumed = await playground.resume(reply, 12, 3 + ord("z"))
    await _assert_is_scored_as_its_ids_are(runner, resumed)


async def test_another_context_is_refused(start, connect, recurrent):
    playground = await connect(await start())
    reply = await playground.reply()
    body = reply.body | {"position": reply.position(5, 50), "stream": True}
    other = {"messages": [{"role": "user", "content": "hullo"}]}
    assert "no longer gives" in message_of(await playground.post("reply", **body | other), 409)
    elsewhere = await connect(await start(recurrent))
    for route in ("reply", "trace"):
        assert "another model" in message_of(await elsewhere.post(route, **body), 409)


async def test_a_banned_rival_is_refused(start, connect):
    playground = await connect(await start())
    reply = await playground.reply()
    ban = [{"type": "logit-bias", "logitBias": [{"token": 50, "bias": "-inf"}]}]
    body = reply.body | {"samplers": ban, "position": reply.position(0, 50), "stream": True}
    assert "the stack bans it" in (await playground.post("reply", **body)).text


@pytest.mark.slow
async def test_with_a_real_model(start, connect, smol):
    playground = await connect(await start(smol), alias=SMOL)
    messages = [{"role": "user", "content": "Tell a story about a pelican."}]
    reply = await playground.reply(messages=messages, samplers=WARM[:1], max_tokens=40)
    token = reply.tokens[30]
    rivals = logprobs((await playground.trace(reply, 30))[0])
    assert rivals[token["id"]] == pytest.approx(token["logprob"], abs=1e-5)
    rival = next(each for each in rivals if each != token["id"])
    resumed = await playground.resume(reply, 30, rival)
    assert resumed.ids[:31] == [*reply.ids[:30], rival]
    assert resumed.kept_steps >= 28, "the text so far should not have been written again"


async def _curled(playground, exported):
    address, body = re.fullmatch(r"curl (\S+) .*?'END'(.*)END\n", exported["curl"], re.S).groups()
    return (await playground.http.post(address, content=body)).json()["choices"][0]


async def test_only_the_default_stack_is_greedy_in_a_call_as_is_its_export(start, connect, thinker):
    playground = await connect(await start(thinker, nCtx=2048))
    (model,) = (await playground.http.get("/playground/facts")).json()["models"]
    schema = {"properties": {"a": {"type": "string", "pattern": "^[a-z]{12}$"}}, "required": ["a"]}
    tool = {"function": {"name": "f", "parameters": schema | {"type": "object"}}}
    chat = {"tools": [tool], "tool_choice": {"function": {"name": "f"}}, "max_tokens": 200}
    chat["chat_template_kwargs"] = {"enable_thinking": False}
    for stack, count in ((model["samplers"], 1), (WARM, 2)):
        found = set()
        for seed in (1, 2):
            reply = await playground.reply(**chat, samplers=stack, seed=seed)
            arguments = "".join(call["arguments"] for step in reply.steps for call in step["calls"])
            exported = await playground.call("export", **reply.body, url="http://localhost/")
            calls = (await _curled(playground, exported))["message"]["tool_calls"]
            assert "".join(call["function"]["arguments"] for call in calls) == arguments
            found.add(arguments)
        assert len(found) == count


@pytest.mark.parametrize("spells_out", [False, True], ids=["by text", "by ids"])
async def test_an_export_goes_on_from_a_rival_as_the_page_does(start, connect, spells_out):
    playground = await connect(runner := await start())
    stack = [*SPELL_OUT, {"type": "temperature", "temp": 6}] if spells_out else WARM
    index = 20 if spells_out else 0
    reply = await playground.reply(samplers=stack, max_tokens=40)
    resumed = await playground.resume(reply, index, 3 + ord("z"))
    place = {"position": resumed.position(index + 1), "url": "http://localhost/"}
    exported = await playground.call("export", **reply.body, **place)
    assert exported["difference"] is None
    assert ("createGenerationStream" in exported["python"]) == spells_out

    choice = await _curled(playground, exported)
    rest = choice["text"] if spells_out else choice["message"]["content"]
    assert rest == await runner.detokenize(resumed.ids[index + 1 :]) != ""
