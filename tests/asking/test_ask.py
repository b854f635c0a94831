"""`ask`: its prompts, its keywords and its typed output."""

import asyncio
import datetime
import enum
import io
import json
import re
import typing
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import pydantic
import pytest
from PIL import Image

from llamarunner import InvalidStateError, LlamaError, OptionError
from tests.chat.families import FAMILIES
from tests.chat.scripted import Stage
from tests.support import tiny_models, tiny_projectors

from .script import Script


class Model(pydantic.BaseModel):
    due: datetime.date


class Struct(msgspec.Struct):
    id: int


@dataclass
class Cat:
    lives: int


@dataclass
class Dog:
    tricks: list[str]


Item = typing.TypeVar("Item")


class Page(msgspec.Struct, typing.Generic[Item]):
    items: list[Item]


class Typed(typing.TypedDict):
    id: int


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Bounded:
    size: Annotated[int, msgspec.Meta(le=5)]


@pytest.mark.parametrize(
    ("output", "said", "value"),
    [
        (Model, '{"due": "2020-02-29"}', Model(due=datetime.date(2020, 2, 29))),
        (list[Model], '[{"due": "2020-01-02"}]', [Model(due=datetime.date(2020, 1, 2))]),
        (list[Struct], '[{"id": 1}, {"id": 2}]', [Struct(1), Struct(2)]),
        (Cat | Dog, '{"tricks": ["sit"]}', Dog(["sit"])),
        (Page[int], '{"items": [1]}', Page([1])),
        (Typed, '{"id": 7}', {"id": 7}),
        (Colour, '"red"', Colour.RED),
        (Literal["yes", "no"], '"no"', "no"),
        (int | None, "null", None),
        (bool, "false", False),
        (dict[str, float], '{"a": 1.5}', {"a": 1.5}),
        (tuple[int, str], '[1, "a"]', (1, "a")),
        (str, "not JSON", "not JSON"),
        (re.compile(r"\d{3}-\w+"), "123-ab", "123-ab"),
        ({"type": "array"}, "[1, {}]", [1, {}]),
    ],
)
async def test_the_value_has_the_type_of_output(runner, output, said, value):
    reply = await runner.ask("Hi", output=output, logits_processor=Script(said))
    assert (reply.text, reply.error) == (said, None)
    assert (reply.value, type(reply.value)) == (value, type(value))


@pytest.mark.parametrize(
    "output", [Bounded, pydantic.create_model("M", size=(int, pydantic.Field(le=5)))]
)
async def test_each_librarys_constraints_are_enforced(runner, output):
    reply = await runner.ask("Hi", output=output, logits_processor=Script('{"size": 9}'), seed=1)
    assert reply.error or reply.value.size <= 5
    assert '"size": 9' not in reply.text


async def test_a_value_that_is_cut_short_or_invalid_is_an_error(start):
    runner = await start(nCtx=256)
    endless = Script('["' + "a" * 400)
    for limit, keywords in (("max_tokens", {"max_tokens": 9}), ("context.nCtx", {})):
        reply = await runner.ask("Hi", output=list[str], logits_processor=endless, **keywords)
        assert reply.text.startswith('["aaa')
        with pytest.raises(LlamaError, match=f"cut short by {limit}") as caught:
            _ = reply.value
        assert (caught.value.path, reply.error) == (limit, caught.value)

    def odd(number):
        if number % 2 == 0:
            raise ValueError("it is even")
        return number

    output = Annotated[int, pydantic.AfterValidator(odd)]
    reply = await runner.ask("Hi", output=output, logits_processor=Script("12"))
    assert (reply.text, "it is even" in str(reply.error)) == ("12", True)


async def test_a_reply_runs_to_its_end_and_text_that_is_cut_says_so(runner):
    reply = await runner.ask("Hi", logits_processor=Script("a" * 600))
    assert (str(reply), reply.value, reply.finish_reason) == ("a" * 600, "a" * 600, "eos")
    reply = await runner.ask("Hi", max_tokens=5)
    assert (reply.finish_reason, reply.usage.generated_tokens, reply.error) == ("length", 5, None)
    with pytest.raises(LlamaError, match="max_tokens"):
        _ = reply.value


async def test_keywords_are_the_same_as_a_stack_or_its_file(runner, tmp_path):
    stack = [{"type": "top-k", "topK": 3}, {"type": "temperature", "temp": 2.5}]
    (tmp_path / "s.json").write_text(json.dumps(stack))
    (tmp_path / "s.yaml").write_text(
        "- {type: top-k, top_k: 3}\n- {type: temperature, temp: 25e-1}"
    )
    ways = [{"top_k": 3, "temperature": 2.5, "top_p": 1, "min_p": 0}, {"samplers": tuple(stack)}]
    ways += [{"samplers": tmp_path / "s.yaml"}, {"samplers": str(tmp_path / "s.json")}]
    texts = {(await runner.ask("Hi", max_tokens=20, seed=4, **each)).text for each in ways}
    messages = [{"role": "user", "content": "Hi"}]
    options = {"messages": messages, "maxGeneratedTokens": 20}
    seeded = options | {"samplers": [*stack, {"type": "dist", "seed": 4}]}
    assert texts == {await runner.createChatStream(seeded).text()}
    greedy = await runner.createChatStream(options).text()
    assert greedy not in texts
    for each in ({"temperature": 0}, {"samplers": []}):
        assert (await runner.ask(messages, max_tokens=20, **each)).text == greedy


async def test_sampling_follows_the_model_unless_told_otherwise(start, tmp_path):
    import gguf

    reader = gguf.GGUFReader(tiny_models.write_llama(tmp_path / "plain.gguf"))
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama")
    for key, field in reader.fields.items():
        if not key.startswith(("GGUF.", "general.architecture")):
            writer.add_key_value(key, field.contents(), *field.types)
    writer.add_int32("general.sampling.top_k", 1)
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    runner = await start(tmp_path / "m.gguf")
    for keywords, count in (({}, 1), ({"top_k": 40}, 3)):
        replies = [await runner.ask("Hi", max_tokens=30, seed=n, **keywords) for n in range(3)]
        assert len({reply.text for reply in replies}) == count


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"temprature": 1}, "temprature: unknown keyword; did you mean temperature"),
        ({"tools": [print]}, "tools belong to runner.chat"),
        ({"top_p": 2}, "top_p: must be from 0 to 1"),
        ({"thinking": "no"}, "thinking: expected true or false"),
        ({"system": 3}, "system: expected a string"),
        ({"samplers": [{"type": "dist"}], "top_k": 3}, "cannot be combined"),
        ({"output": io.FileIO}, "output: .* has no JSON Schema"),
        ({"output": tuple[Model, Struct]}, "mixes pydantic"),
        ({"output": re.compile("a", re.I)}, "flags"),
        ({"output": int, "grammar": 'root ::= "1"'}, "grammar: cannot be combined"),
        ({"images": [3]}, r"images\[0\]: expected bytes, a path or a Pillow image"),
        ({"prompt": None}, "expected text, a picture"),
        ({"prompt": []}, "prompt: must not be empty"),
        ({"prompt": [{"role": "user", "content": "a"}, "b"]}, r"prompt\[1\]"),
        ({"logits_processor": 1}, "logits_processor: expected a function"),
    ],
)
async def test_a_mistake_is_named(runner, arguments, message):
    with pytest.raises(OptionError, match=message):
        await runner.ask(**{"prompt": "Hi"} | arguments)


async def test_iterating_gives_the_answer_and_nothing_else(start, tmp_path):
    family = FAMILIES["qwen3"]
    runner = await Stage(start, tmp_path).runner(family)
    script = Script(await runner.tokenize("<think>\nHmm.\n</think>\n\nAn answer."))
    pending = runner.ask("Hi", system="Be brief.", logits_processor=script)
    pieces = [text async for text in pending]
    reply = await pending
    assert ("".join(pieces), len(pieces) > 3) == ("An answer.", True)
    assert (reply.text, reply.reasoning.strip()) == ("An answer.", "Hmm.")
    assert (await runner.detokenize(script.prompts[0])).startswith("<|im_start|>system\nBe brief.")
    await runner.ask("Hi", thinking=False, logits_processor=(script := Script("a")))
    assert (await runner.detokenize(script.prompts[0])).endswith("</think>\n\n")


async def test_it_is_a_coroutine_to_asyncio(runner):
    task = asyncio.create_task(runner.ask("Hi", max_tokens=3))
    replies = await asyncio.gather(task, runner.ask("Ho", max_tokens=4))
    assert [reply.usage.generatedTokens for reply in replies] == [3, 4]
    async for _ in (pending := runner.ask("Hi", ignore_eos=True)):
        break
    with pytest.raises(InvalidStateError, match="stopped"):
        await pending


async def test_every_form_of_a_picture_is_the_same_picture(start, sliding, tmp_path):
    runner = await start(sliding, nCtx=1024)
    await runner.loadProjector(tiny_projectors.write_non_causal(tmp_path / "eyes.gguf"))
    data = tiny_projectors.png(tiny_projectors.noise(1))
    (path := tmp_path / "a.png").write_bytes(data)
    turned = Image.open(io.BytesIO(data)).rotate(90, expand=True)
    exif = turned.getexif()
    exif[0x112] = 6
    turned.save(file := io.BytesIO(), "PNG", exif=exif)

    async def seen(*arguments, **keywords):
        rows = []
        keywords |= {"max_tokens": 1, "logits_processor": lambda _, row: rows.append(row) or row}
        await runner.ask(*arguments, **keywords)
        return rows[0].tolist()

    expected = await seen([{"type": "image", "data": data}, {"type": "text", "text": "What?"}])
    for form in (data, path, Image.open(file), Image.open(io.BytesIO(data)).convert("CMYK")):
        assert await seen([form, "What?"]) == expected
    for images in ([str(path)], path):
        assert await seen("What?", images=images) == expected
    other = tiny_projectors.png(tiny_projectors.noise(2))
    assert await seen([other, "What?"]) != pytest.approx(expected, abs=0.02)

    chat = runner.chat(max_tokens=2)
    await chat.ask("What?", images=[path])
    resumed = runner.chat(messages=json.loads(json.dumps(chat.messages)), max_tokens=2)
    assert (await resumed.ask("And?")).usage.cachedTokens > 16
    with pytest.raises(FileNotFoundError):
        await runner.ask("What?", images=["missing.png"])
