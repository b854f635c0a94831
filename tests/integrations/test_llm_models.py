"""The plugin's models, through llm's Python API."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import llm
import numpy as np
import pydantic
import pytest

from llamarunner import LlamaRunner, sync
from llamarunner._fields.server import FIELD_NAMES
from llm_llamarunner import _options, _runners
from tests.chat.families import FAMILIES
from tests.support import tiny_models, tiny_projectors
from tests.support.platforms import symlink
from tests.support.running import until

from .scripts import Script

ENDLESS = {"temperature": 0, "logit_bias": {tiny_models.EOS: False}}
CALLS = [("weather", {"city": "Zürich"}), ("weather", {"city": "Oslo"})]


def weather(city: str):
    """Gives the forecast."""
    return f"Sleet in {city}"


def runner_in_use():
    [(_, loading)] = _runners._loadings.values()
    return loading.result().runner


@pytest.fixture
def requests(monkeypatch):
    """The options of each chat that is started."""
    seen = []
    create = LlamaRunner.createChatStream

    def recording(runner, options):
        seen.append(options)
        return create(runner, options)

    monkeypatch.setattr(LlamaRunner, "createChatStream", recording)
    return seen


def test_a_conversation_is_the_runners_own_chat(register, tiny):
    conversation = llm.get_model(register(tiny)).conversation()
    options = {"max_tokens": 12, "temperature": 0}
    first = conversation.prompt("Hi", system="Be brief.", **options).text()
    response = conversation.prompt("More <|im_end|>", **options)
    pieces = list(response)

    roles = ["system", "user", "assistant", "user"]
    said = zip(roles, ["Be brief.", "Hi", first, "More <|im_end|>"], strict=True)
    messages = [{"role": role, "content": text} for role, text in said]
    with sync.load(tiny, {"context": {"nThreads": 1}}) as runner:
        expected = runner.createChatStream({"messages": messages, "maxGeneratedTokens": 12}).text()
        length = len(runner.tokenize(runner.formatChat({"messages": messages})))
    assert len(pieces) > 1
    assert "".join(pieces) == expected
    usage = response.usage()
    assert (usage.input, usage.output) == (length, 12)
    assert usage.details["cached_tokens"] >= conversation.responses[0].usage().input
    assert response.json()["finish_reason"] == "length"


async def test_async_prompts_share_one_runner_and_its_batches(register, tiny):
    name = register(tiny, options={"n_threads": 1, "speculation": False})
    prompts = [
        llm.get_async_model(name).prompt(f"Chat {number}", max_tokens=300, **ENDLESS)
        for number in range(8)
    ]
    await asyncio.gather(*(response.text() for response in prompts))
    metrics = await runner_in_use().metrics()
    assert metrics.generatedTokens == 8 * 300
    assert metrics.steps < metrics.generatedTokens / 2  # one at a time, a step makes one token


def test_threads_share_one_runner(register, tiny):
    name = register(tiny)

    def count(number):
        return llm.get_model(name).prompt(f"{number}", max_tokens=20, **ENDLESS).usage().output

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(4))) == [20] * 4
    assert asyncio.run(runner_in_use().metrics()).generatedTokens == 80


@pytest.mark.parametrize("is_async", [False, True])
async def test_leaving_a_response_stops_its_work(register, tiny, is_async):
    name, options = register(tiny), {"n_ctx": 100_000, **ENDLESS}
    if is_async:
        task = asyncio.create_task(llm.get_async_model(name).prompt("Hi", **options).text())
        while not _runners._loadings:
            await asyncio.sleep(0.005)
        await until(runner_in_use(), lambda metrics: metrics.activeStreams)
        task.cancel()
    else:
        for _ in llm.get_model(name).prompt("Hi", **options):
            break
    metrics = await until(runner_in_use(), lambda metrics: not metrics.activeStreams)
    assert metrics.generatedTokens < 50_000


def test_other_load_options_replace_the_runner_under_a_live_reply(register, tiny, caplog):
    model = llm.get_model(register(tiny))
    earlier = model.prompt("Hi", n_ctx=400, **ENDLESS)
    pieces = iter(earlier)
    next(pieces)
    later = model.prompt("Hi", n_ctx=40, **ENDLESS).usage()
    list(pieces)
    assert later.input + later.output == 40
    assert earlier.usage().input + earlier.usage().output == 400
    assert "cut short by a full context; raise it with -o n_ctx" in caplog.text
    with pytest.raises(llm.ModelError, match=r"40.*-o n_ctx"):
        model.prompt("Hi " * 40, n_ctx=40).text()


def test_a_failed_load_is_tried_again(register, tiny, tmp_path):
    model = llm.get_model(register(tmp_path / "later.gguf"))
    with pytest.raises(llm.ModelError, match=r"no such file or folder: .*later\.gguf"):
        model.prompt("Hi").text()
    symlink(tmp_path / "later.gguf", tiny)
    assert model.prompt("Hi", max_tokens=3, **ENDLESS).usage().output == 3


@pytest.mark.parametrize("family", ["plain", "qwen3"])
async def test_a_chain_calls_tools_and_answers(register, tmp_path, family):
    script = Script(tmp_path, FAMILIES[family])

    def steps(model):
        chain = llm.get_model(register(model)).chain("Hi", tools=[weather], options=options)
        return [(response, response.usage().input) for response in chain.responses()]

    options = {"temperature": 0}
    [(_, length)] = steps(script.model)
    _, (_, length) = steps(script.say(length, FAMILIES[family].write(CALLS)))
    model = script.say(length, "Wear a coat.")
    options |= {"tool_choice": "required"}
    (asked, _), (answer, _) = steps(model)
    calls = asked.tool_calls()
    assert [(call.name, call.arguments) for call in calls] == CALLS
    [message] = asked.messages()
    assert [(part.name, part.arguments) for part in message.parts] == CALLS
    assert [(result.tool_call_id, result.output) for result in answer.prompt.tool_results] == [
        (calls[0].tool_call_id, "Sleet in Zürich"),
        (calls[1].tool_call_id, "Sleet in Oslo"),
    ]
    assert answer.text() == "Wear a coat."
    chain = llm.get_async_model("m").chain("Hi", tools=[weather], options=options)
    assert await chain.text() == "Wear a coat."
    cut = FAMILIES[family].write(CALLS).index("Zürich") - 9
    with pytest.raises(llm.ModelError, match="reached max_tokens inside a call of weather"):
        llm.get_model("m").prompt("Hi", tools=[weather], max_tokens=cut, **options).text()


def test_reasoning_is_kept_apart(register, tmp_path, requests):
    script = Script(tmp_path, FAMILIES["qwen3"])
    length = llm.get_model(register(script.model)).prompt("Hi", temperature=0).usage().input
    model = llm.get_model(register(script.say(length, "<think>\nHm.\n</think>\n\nHello")))
    response = model.prompt("Hi", temperature=0)
    [message] = response.messages()
    assert response.text() == "Hello"
    assert [type(part).__name__ for part in message.parts] == ["ReasoningPart", "TextPart"]
    response.reply("More", max_tokens=1).text()
    assert requests[-1]["messages"][1]["reasoning"].strip() == "Hm."
    unthinking = model.prompt("Hi", template_args='{"enable_thinking": false}', max_tokens=1)
    assert unthinking.usage().input > length


def test_a_schema_is_enforced_and_shown(register, tiny, requests):
    class Dog(pydantic.BaseModel):
        is_good: bool = pydantic.Field(description="Always")

    model = llm.get_model(register(tiny))
    Dog.model_validate_json(model.prompt("Hi", schema=Dog).text())
    Dog.model_validate_json(model.prompt("Hi", schema=Dog, show_schema=False).text())
    assert ["Always" in json.dumps(each["messages"]) for each in requests] == [True, False]
    assert model.prompt("Hi", json_object=True, logit_bias={"}": 100}).text() == "{}"
    with pytest.raises(llm.ModelError, match="reached max_tokens before its JSON was complete"):
        model.prompt("Hi", schema=Dog, max_tokens=2).text()


def test_options_take_effect_as_the_command_line_spells_them(register, tiny):
    model = llm.get_model(register(tiny))

    def reply(**options):
        return model.prompt("Hi", **{"max_tokens": "20"} | options).text()

    grammar = 'root ::= "a b [INST] c"'
    assert reply(grammar=grammar, stop="[INST]") == "a b "
    assert reply(grammar=grammar, stop='["c", "b"]') == "a "
    assert reply(logit_bias='{"z": 100}', max_tokens="3") == "zzz"
    assert reply(logit_bias=f'{{"{tiny_models.FIRST_BYTE + 65}": 100}}', max_tokens="2") == "AA"
    assert reply(samplers='[{"type": "top-k", "topK": 1}]') == reply(temperature="0")
    hot = {"temperature": "3", "logit_bias": ENDLESS["logit_bias"]}
    assert reply(seed="1", **hot) == reply(seed="1", **hot) != reply(seed="2", **hot)


def test_every_option_is_read_by_something():
    names = _options.Options.model_fields.keys() - _options.LOAD_OPTIONS - _options.CHAT_OPTIONS
    assert names - set(FIELD_NAMES) == set()


@pytest.mark.parametrize("medium", ["image", "audio"])
async def test_attachments_reach_the_projector(run_llm, tiny, sliding, tmp_path, medium):
    if medium == "image":
        model, projector = sliding, tiny_projectors.write_non_causal(tmp_path / "p.gguf")
    else:
        model, projector = tiny, tiny_projectors.write_audio(tmp_path / "p.gguf")
    run_llm("llamarunner", "add", model, "m", "--projector", projector, "-o", "n_threads", "1")
    assert f"(chat, {medium})" in run_llm("llamarunner", "list")
    data = getattr(tiny_projectors, medium)(0)["data"]
    (tmp_path / "file").write_bytes(data)

    options = {"max_tokens": 4, "temperature": 0}
    without = llm.get_model("m").prompt("Hi", **options).usage()
    by_path = llm.Attachment(path=str(tmp_path / "file"))
    response = llm.get_model("m").prompt("Hi", attachments=[by_path], **options)
    assert response.usage().input > without.input
    again = llm.get_async_model("m").prompt(
        "Hi", attachments=[llm.Attachment(content=data)], **options
    )
    assert await again.text() == response.text()
    assert response.reply("More", **options).usage().details["cached_tokens"] > without.input
    with pytest.raises(ValueError, match="does not support attachments of type 'text/plain'"):
        llm.get_model("m").prompt("Hi", attachments=[llm.Attachment("text/plain", content=b"a")])


def test_attachments_are_refused_without_a_projector(register, tiny):
    model = llm.get_model(register(tiny))
    picture = llm.Attachment(content=tiny_projectors.image(0)["data"])
    with pytest.raises(ValueError, match="does not support attachments"):
        model.prompt("Hi", attachments=[picture])
    with pytest.raises(llm.ModelError, match="projector"):
        model.prompt(messages=[llm.user("Hi", picture)]).text()


def test_embeddings_are_the_runners(register, tiny):
    texts = [f"Text {number}" for number in range(70)]
    model = llm.get_embedding_model(register(tiny, kind="embedding", pooling="last"))
    with sync.load(tiny, {"context": {"nThreads": 1}}) as runner:
        expected = runner.embed({"inputs": texts, "pooling": "last"})
    np.testing.assert_allclose(list(model.embed_multi(texts)), expected, atol=5e-3)
    with pytest.raises(llm.ModelError, match="again with --truncate"):
        model.embed("long " * 600)
    cutting = llm.get_embedding_model(register(tiny, kind="embedding", truncate=True))
    assert cutting.embed("long " * 600) == cutting.embed("long " * 700)
