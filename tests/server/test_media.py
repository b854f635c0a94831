"""Images and audio over HTTP."""

import base64

import openai
import pytest

from tests.server.process import HELLO, serving
from tests.support import tiny_projectors
from tests.support.platforms import SANDBOX_FLAG
from tests.support.running import read

GREEDY = {"model": "any", "temperature": 0, "max_tokens": 6}


def _encoded(data):
    return base64.b64encode(data).decode()


def _picture(data):
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{_encoded(data)}"}}


def _sound(data):
    return {"type": "input_audio", "input_audio": {"data": _encoded(data), "format": "wav"}}


def _ask(client, part, question="what"):
    messages = [{"role": "user", "content": [part, {"type": "text", "text": question}]}]
    return client.chat.completions.create(**GREEDY, messages=messages)


def _respond(client, part):
    if part["type"] == "image_url":
        part = {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
    asked = [{"role": "user", "content": [part, {"type": "input_text", "text": "what"}]}]
    reply = client.responses.create(model="any", input=asked, temperature=0, max_output_tokens=6)
    return reply.output_text


@pytest.mark.parametrize(
    ("write", "make", "send", "other", "flags"),
    [
        (tiny_projectors.write_non_causal, tiny_projectors.image, _picture, _sound, [SANDBOX_FLAG]),
        (tiny_projectors.write_audio, tiny_projectors.audio, _sound, _picture, []),
    ],
    ids=["image", "audio"],
)
async def test_media_reaches_the_model(tiny, start, tmp_path, write, make, send, other, flags):
    projector = write(tmp_path / "projector.gguf")
    runner = await start()
    await runner.loadProjector(projector)
    flags = [*flags, "--mmproj", projector, "--slot-save-path", tmp_path, "-np", 1]
    with serving(tiny, *flags) as server, server.openai() as client:
        for part in (make(0), make(1)):
            options = tiny_projectors.chat_options(part, "what")
            expected = await read(runner.createChatStream(options))
            reply = _ask(client, send(part["data"]))
            assert reply.choices[0].message.content == expected.text
            assert reply.usage.prompt_tokens == len(expected.prompt_tokens)
            assert _respond(client, send(part["data"])) == expected.text
            if part["type"] == "image":
                text = server.post(
                    "/apply-template", messages=[HELLO[0] | {"content": "[img-7]what"}]
                )
                images = {"image_data": [{"id": 7, "data": _encoded(part["data"])}]} | GREEDY
                assert server.post("/completion", **text, **images)["content"] == expected.text
                assert "[img-7] once" in server.refusal("/completion", prompt="a", **images)
        assert "cannot be saved" in server.refusal("/slots/0?action=save", 501, filename="a")
        assert client.models.list().data[0].architecture["input_modalities"][1:] == [part["type"]]
        with pytest.raises(openai.BadRequestError, match=r"messages\[0\].content\[0\]"):
            _ask(client, send(b"not a media file"))
        assert _ask(client, other(part["data"])).replaced_parts == 1


@pytest.mark.heavy
def test_a_real_model_tells_pictures_apart():
    with serving("HuggingFaceTB/SmolVLM-256M-Instruct") as server, server.openai() as client:
        assert server.get("/props")["modalities"]["vision"]
        for name, colour in (("red", (255, 0, 0)), ("blue", (0, 0, 255))):
            pixels = tiny_projectors.noise(0, 512, 64)
            pixels[:] = colour
            reply = _ask(client, _picture(tiny_projectors.png(pixels)), "What colour? One word.")
            assert name in reply.choices[0].message.content.lower()
