"""The engine under the real kani, with the model's own template."""

import asyncio
import contextlib

import pytest
from kani import ChatMessage, ChatRole, Kani, ai_function
from kani.parts import ReasoningPart

from llamarunner import LlamaError, OptionError
from tests.chat.families import FAMILIES
from tests.support import tiny_models
from tests.support.running import read, until

from .scripts import Script

HI = [ChatMessage.user("Hi")]
ENDLESS = {"ignore_eos": True, "temperature": 0}
CALLS = [("weather", {"city": "Zürich"}), ("weather", {"city": "Oslo"})]


class Forecaster(Kani):
    @ai_function()
    def weather(self, city: str):
        """Gives the forecast."""
        return f"Sleet in {city}"


async def next_length(ai, *more):
    return await ai.prompt_token_len([*ai.chat_history, *more], ai.get_enabled_functions())


async def test_a_conversation_is_the_runners_own_chat(make_engine):
    engine = make_engine(max_tokens=12, **ENDLESS)
    ai = Kani(engine, system_prompt="Be brief.")
    first = await ai.chat_round_str("Hi")
    stream = ai.chat_round_stream("More <|im_end|>")
    pieces = [piece async for piece in stream]
    completion = await stream.completion()
    assert len(pieces) > 1
    assert "".join(pieces) == completion.message.text

    said = [
        ("system", "Be brief."),
        ("user", "Hi"),
        ("assistant", first),
        ("user", "More <|im_end|>"),
    ]
    options = {
        "messages": [{"role": role, "content": text} for role, text in said],
        "samplers": [
            {"type": "logit-bias", "logitBias": [{"token": tiny_models.EOS, "bias": "-inf"}]},
            {"type": "top-k", "topK": 1},
        ],
        "maxGeneratedTokens": 12,
    }
    expected = await read((await engine.ready()).createChatStream(options))
    assert completion.message.text == expected.text
    assert completion.message.extra == {"finish_reason": "length"}
    assert (completion.prompt_tokens, completion.completion_tokens) == (
        len(expected.prompt_tokens),
        12,
    )
    asked = [*ai.always_included_messages, *ai.chat_history[:-1]]
    assert await engine.prompt_len(asked) == completion.prompt_tokens


async def test_concurrent_chats_share_batches(make_engine):
    engine = make_engine(load={"speculation": False}, max_tokens=300, **ENDLESS)
    runner = await engine.ready()
    await asyncio.gather(*(Kani(engine).chat_round(f"Chat {number}") for number in range(8)))
    metrics = await runner.metrics()
    assert metrics.generatedTokens == 8 * 300
    assert metrics.steps < metrics.generatedTokens / 2  # one at a time, a step makes one token


@pytest.mark.parametrize("way", ["cancel", "close"])
async def test_leaving_a_reply_stops_its_work(make_engine, way):
    engine = make_engine(max_context_size=100_000, **ENDLESS)
    runner = await engine.ready()
    if way == "cancel":
        task = asyncio.create_task(Kani(engine).chat_round("Hi"))
        await until(runner, lambda metrics: metrics.activeStreams)
        task.cancel()
    else:
        async with contextlib.aclosing(engine.stream(HI)) as stream:
            await anext(stream)
    metrics = await until(runner, lambda metrics: not metrics.activeStreams)
    assert metrics.generatedTokens < 50_000


@pytest.mark.parametrize("name", ["plain", "qwen3"])
@pytest.mark.parametrize("streams", [False, True])
async def test_functions_are_called_and_answered(make_engine, tmp_path, name, streams):
    family, question = FAMILIES[name], ChatMessage.user("Weather?")
    script = Script(tmp_path, family)
    length = await next_length(Forecaster(make_engine(script.model)), question)
    ai = Forecaster(make_engine(script.say(length, family.write(CALLS)), temperature=0))
    *_, silence = [message async for message in ai.full_round("Weather?")]
    assert silence.text == ""
    ai.chat_history.pop()
    assert "Sleet in Oslo" in await asyncio.to_thread(ai.engine.build_prompt, ai.chat_history)

    ai = Forecaster(make_engine(script.say(await next_length(ai), "Wear a coat."), temperature=0))
    if streams:
        messages = [await stream async for stream in ai.full_round_stream("Weather?")]
    else:
        messages = [message async for message in ai.full_round("Weather?")]
    asked, *results, answer = messages
    assert [(call.function.name, call.function.kwargs) for call in asked.tool_calls] == CALLS
    assert [(result.tool_call_id, result.text) for result in results] == [
        (asked.tool_calls[0].id, "Sleet in Zürich"),
        (asked.tool_calls[1].id, "Sleet in Oslo"),
    ]
    assert (answer.text, answer.tool_calls) == ("Wear a coat.", None)


async def test_reasoning_is_a_part_of_its_own(make_engine, tmp_path):
    script = Script(tmp_path, FAMILIES["qwen3"])
    length = await make_engine(script.model).prompt_len(HI)
    engine = make_engine(script.say(length, "<think>\nHm.\n</think>\n\nHello"), temperature=0)
    stream = Kani(engine).chat_round_stream("Hi")
    assert "".join([piece async for piece in stream]) == "Hello"
    thought, text = (await stream.message()).parts
    assert (type(thought), thought.content.strip(), text) == (ReasoningPart, "Hm.", "Hello")
    assert await engine.prompt_len(HI, template_args={"enable_thinking": False}) > length


async def test_half_a_call_is_an_error_and_stays_out_of_the_history(make_engine, tmp_path):
    script = Script(tmp_path)
    length = await next_length(Forecaster(make_engine(script.model)), *HI)
    text = FAMILIES["plain"].write(CALLS)
    ai = Forecaster(make_engine(script.say(length, text), temperature=0))
    with pytest.raises(LlamaError, match="reached max_tokens inside a call of weather"):
        await anext(ai.full_round("Hi", max_tokens=text.index("Zürich")))
    assert ai.chat_history == HI


async def test_a_history_is_trimmed_quietly_to_what_the_template_takes(
    make_engine, tmp_path, caplog
):
    strict = "{% if messages[0].role != 'user' %}{{ raise_exception('Start with the user') }}"
    model = tiny_models.write_llama(
        tmp_path / "m.gguf", chat_template=strict + "{% endif %}" + tiny_models.CHATML
    )
    ai = Kani(make_engine(model, max_context_size=120, max_tokens=4, **ENDLESS))
    for _ in range(6):
        await ai.chat_round("What else is there to say?")
    await ai.add_to_history(*HI)
    prompt = await ai.get_prompt()
    assert prompt[0].role is ChatRole.USER
    assert 1 < len(prompt) < len(ai.chat_history)
    assert not [record for record in caplog.records if record.name == "kani"]


async def test_the_blocking_counts_are_an_upper_bound(make_engine):
    engine = make_engine()
    functions = Forecaster(engine).get_enabled_functions()
    messages = [ChatMessage.system("Be brief."), *HI, ChatMessage.assistant("Hello"), *HI]
    reserve = engine.function_token_reserve(functions)
    exact = await engine.prompt_len(messages, functions)
    assert reserve == await engine.prompt_len(HI, functions) - await engine.prompt_len(HI)
    assert exact <= sum(map(engine.message_len, messages)) + engine.token_reserve + reserve
    assert engine.message_len(ChatMessage.user("Hi!!!")) == engine.message_len(*HI) + 3
    assert engine.function_token_reserve([]) == 0


async def test_a_bad_hyperparameter_reaches_the_caller_by_name(make_engine):
    with pytest.raises(OptionError, match=r"top_p: must be from 0 to 1"):
        await Kani(make_engine()).chat_round("Hi", top_p=2)


async def test_a_real_model_calls_a_function(make_engine, smol):
    engine = make_engine(smol, max_context_size=1024, temperature=0, max_tokens=40)
    choice = {"function": {"name": "weather"}}
    rounds = Forecaster(engine).full_round(
        "What is the weather in Paris?", tool_choice=choice, max_function_rounds=1
    )
    asked, result, answer = [message async for message in rounds]
    assert result.text == f"Sleet in {asked.function_call.kwargs['city']}"
    assert "Paris" in result.text
    assert answer.text
    assert not answer.tool_calls
