import base64

import pytest

from llamarunner import ModelError, OptionError
from tests.support import tiny_projectors
from tests.support.platforms import IS_LINUX, IS_WINDOWS
from tests.support.tiny_projectors import TILE_TOKENS, agree, ask, audio, chat_options, image


@pytest.fixture(scope="module")
def eyes(tmp_path_factory):
    return tiny_projectors.write_non_causal(tmp_path_factory.mktemp("eyes") / "mmproj.gguf")


async def test_a_picture_is_read_and_cached(runner, eyes):
    assert (await runner.info()).modalities == []
    with pytest.raises(ModelError, match=r"messages\[0\]\.content\[0\]: .* call loadProjector"):
        await ask(runner, image(1))
    await runner.load_projector(eyes)
    assert (await runner.info()).modalities == ["image"]

    first = await ask(runner, image(1), "What is it?")
    assert first.prompt_tokens.count(-1) == TILE_TOKENS
    assert "user\n[image]What is it?" in first.phase("prompt")[-1].piece
    as_text = {"type": "image", "data": base64.encodebytes(image(1)["data"]).decode()}
    again = await ask(runner, as_text, "What is it?")
    assert agree(first, again)
    assert again.last.usage.cachedTokens == len(first.prompt_tokens)
    other = await ask(runner, image(2), "What is it?")
    assert not agree(first, other)
    assert other.last.usage.cachedTokens == first.prompt_tokens.index(-1)


@pytest.mark.skipif(not (IS_LINUX or IS_WINDOWS), reason="here a projector has to be a file")
async def test_a_sound_is_read_with_a_projector_given_as_bytes(runner, tmp_path):
    await runner.loadProjector(tiny_projectors.write_audio(tmp_path / "ears.gguf").read_bytes())
    assert (await runner.info()).modalities == ["audio"]
    assert not agree(await ask(runner, audio(1)), await ask(runner, audio(2)))
    with pytest.raises(ModelError, match="does not read images"):
        await ask(runner, image(1))


async def test_bad_media_fails_only_its_own_stream(runner, eyes):
    await runner.loadProjector(eyes)
    good = await ask(runner, image(1), cachePrompt=False)
    with pytest.raises(OptionError, match=r"content\[0\]\.data: the image is damaged"):
        await ask(runner, {"type": "image", "data": image(1)["data"][:100]})
    with pytest.raises(OptionError, match="use createChatStream"):
        await runner.formatChat({"messages": chat_options(image(1))["messages"]})
    assert agree(good, await ask(runner, image(1)))
