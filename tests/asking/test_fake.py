"""`FakeRunner`, and where it must agree with a real runner."""

from dataclasses import dataclass

import anyio
import pytest

from llamarunner import ContextOverflowError, InvalidStateError, LlamaError, ModelError, OptionError
from llamarunner.testing import FakeCall, FakeReply, FakeRunner
from tests.asking.script import Script, calls
from tests.support.running import read


@dataclass
class Order:
    number: int
    state: str


def find_order(number: int) -> str:
    return f"order {number} has shipped"


def without_ids(messages):
    def plain(value):
        if isinstance(value, dict):
            return {
                key: plain(each) for key, each in value.items() if key not in ("id", "toolCallId")
            }
        return list(map(plain, value)) if isinstance(value, list) else value

    return plain(messages)


async def test_a_chat_with_tools_has_the_history_that_a_real_one_has(start):
    answer = '{"number": 7, "state": "shipped"}'
    fake = FakeRunner([FakeCall(find_order, number=7), answer])
    script = Script(calls(("find_order", {"number": 7})), answer)
    chats = [
        fake.chat(tools=[find_order]),
        (await start(nCtx=2048)).chat(tools=[find_order], logits_processor=script),
    ]
    for chat in chats:
        assert (await chat.ask("Where is 7?", output=Order)).value == Order(7, "shipped")
    assert without_ids(chats[0].messages) == without_ids(chats[1].messages)
    assert [each.prompt for each in fake.asked] == ["Where is 7?", "order 7 has shipped"]
    assert fake.asked[0].options["tools"][0]["function"]["name"] == "find_order"


@pytest.mark.parametrize("loop", ["asyncio", "trio"])
def test_streams_keep_the_contract(loop):
    async def main():
        fake = FakeRunner(["One two\n three ", "a b c"])
        assert [piece async for piece in fake.ask("Count.")] == ["One", " two", "\n three", " "]
        result = await read(fake.createGenerationStream({"prompt": "x y", "maxGeneratedTokens": 2}))
        assert (result.text, result.last.finishReason) == ("a b", "length")
        assert await fake.detokenize(result.prompt_tokens) == "x y"

    anyio.run(main, backend=loop)


async def test_errors_and_bad_answers_reach_the_app():
    late = FakeReply("So far", error=ModelError("the disk failed"))
    fake = FakeRunner(
        [ContextOverflowError("too long"), late, "seven", FakeReply("7", finish_reason="length")]
    )
    with pytest.raises(ContextOverflowError):
        await fake.ask("a")
    pending = fake.ask("a")
    assert [await anext(pending), await anext(pending)] == ["So", " far"]
    with pytest.raises(ModelError, match="the disk failed"):
        await anext(pending)
    for cause in ("not a valid output", "cut short"):
        with pytest.raises(LlamaError, match=cause):
            assert (await fake.ask("a", output=int)).value
    with pytest.raises(AssertionError, match="no reply number 5, to 'more'"):
        await fake.ask("more")


async def test_options_are_checked_and_a_closed_one_refuses():
    async with FakeRunner(["a"]) as fake:
        with pytest.raises(OptionError, match="max_tokens"):
            await fake.ask("a", max_tokens="3")
        with pytest.raises(ModelError, match="cannot saveState"):
            await fake.saveState({"prompt": "a"})
    with pytest.raises(InvalidStateError, match="closed"):
        await fake.ask("a")


async def test_a_function_answers_rows_and_choices():
    fake = FakeRunner(lambda asked: asked.prompt.upper())
    assert [each.text async for each in fake.ask_each(["a", "b", "c"])] == ["A", "B", "C"]
    assert list((await fake.choose("no", ["YES", "NO"])).items()) == [("NO", 1), ("YES", 0)]
    assert [each.prompt for each in fake.asked] == ["a", "b", "c", "no"]


async def test_vectors():
    documents = ["Rates rose.", "The cat sleeps.", "A cat"]
    assert [each.index for each in await FakeRunner().rerank("a cat", documents)] == [2, 1, 0]
    fake = FakeRunner(vectors={"a": [3, 4]})
    assert (await fake.embed(["a"]))[0].tolist() == pytest.approx([0.6, 0.8])
    assert (await fake.embed(["a"], normalize=False)).tolist() == [[3, 4]]
    with pytest.raises(AssertionError, match="no vector for 'b'"):
        await fake.embed(["b"])


def test_the_blocking_form():
    fake = FakeRunner([FakeReply("7", reasoning="3 + 4")])
    with fake.blocking() as runner:
        reply = runner.ask("Sum?", output=int)
    assert (reply.value, reply.reasoning, fake.asked[0].prompt) == (7, "3 + 4", "Sum?")
