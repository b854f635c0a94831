"""Broken, oversized and misleading media and projectors."""

import contextlib
import struct

import numpy as np
import pytest

from llamarunner import ModelError, OptionError
from tests.support import tiny_projectors
from tests.support.running import read
from tests.support.tiny_models import GUARD
from tests.support.tiny_projectors import agree, ask, audio, image, noise, png, png_file, wav


def bmp(pixels, top_down):
    height, width, _ = pixels.shape
    rows = (pixels if top_down else pixels[::-1])[..., ::-1].tobytes()
    info = struct.pack("<IiiHH24x", 40, width, -height if top_down else height, 1, 24)
    return struct.pack("<2sI4xI", b"BM", 54 + len(rows), 54) + info + rows


def float_wav(value):
    data = np.full(8000, value, "<f4").tobytes()
    shape = struct.pack("<4sIHHIIHH", b"fmt ", 16, 3, 1, 16000, 64000, 4, 32)
    body = b"WAVE" + shape + b"data" + struct.pack("<I", len(data)) + data
    return b"RIFF" + struct.pack("<I", len(body)) + body


BAD_IMAGES = {
    "must not be empty": b"",
    "the limit is 31,457,280": bytes(31 * 2**20),
    "is not base64": "data:image/png;base64,AAAA",
    "not a path or a URL": "é.png",
    "expected base64 text or bytes": 7,
    "is not a PNG, JPEG, WebP": b"<svg/>",
    "HEIC is not read": b"\0\0\0\x18ftypheic",
    "header is damaged": image(1)["data"][:20],
    "9000 by 9000, and the limit": png_file(9000, 9000, b""),
    "at most 200 times": png(noise(1, 201, 1)),
    "image is damaged": png_file(64, 64, bytes(100)),
}
BAD_SOUNDS = {
    "is not WAV, MP3 or FLAC": image(1)["data"],
    "header is damaged": audio(1)["data"][:30],
    "shorter than 0.1 s": wav(np.zeros(1), 16000),
    "lasts 601 s, and the limit is 600": wav(np.zeros(60100), 100),
    "sample rate over": wav(np.zeros(40000), 200000),
}


@pytest.mark.parametrize(
    ("name", "kind", "cases"), [("tiling", "image", BAD_IMAGES), ("audio", "audio", BAD_SOUNDS)]
)
async def test_bad_media_is_refused_by_its_path(start_family, name, kind, cases):
    runner = await start_family(name)
    for reason, data in cases.items():
        with pytest.raises(OptionError, match=rf"^messages\[0\]\.content\[1\]\.data: .*{reason}"):
            await ask(runner, "see", {"type": kind, "data": data})


@pytest.mark.parametrize("name", ["tiling", "non-causal", "mrope"])
async def test_extreme_shapes_are_read_or_refused(start_family, name):
    runner = await start_family(name)
    for size in ((1, 1), (200, 1), (1, 200), (3, 2)):
        try:
            assert -1 in (await ask(runner, image(1, *size))).prompt_tokens
        except OptionError:
            assert name == "tiling"  # whose tiny tiles leave the shorter side no pixel


async def test_samples_that_are_not_numbers_harm_no_other_stream(start_family):
    runner = await start_family("audio", nSeqMax=2)
    expected = await ask(runner, "hello", cachePrompt=False)
    for value in (np.nan, np.inf):
        with contextlib.suppress(OptionError):
            result = await ask(runner, {"type": "audio", "data": float_wav(value)})
            assert np.isfinite(tiny_projectors.scores(result)).all()
        assert agree(expected, await ask(runner, "hello", cachePrompt=False))


async def test_one_picture_reads_the_same_in_any_format(start_family):
    runner = await start_family("mrope")
    expected = await ask(runner, image(1))
    for data in (bmp(noise(1), False), bmp(noise(1), True), memoryview(image(1)["data"])):
        assert agree(expected, await ask(runner, {"type": "image", "data": data}))


async def test_parts_need_their_own_keys(start_family):
    runner = await start_family("non-causal", nCtx=8192)
    for part, reason in (
        ({"type": "image"}, "data: is required"),
        ({"type": "text"}, "text: is required"),
        (image(1) | {"text": "a"}, "text: is not read"),
    ):
        with pytest.raises(OptionError, match=reason):
            await ask(runner, part)
    with pytest.raises(OptionError, match="limit of 128 media parts"):
        await ask(runner, *[image(1)] * 129)
    with pytest.raises(OptionError, match="is continued cannot hold media"):
        runner.createChatStream({"messages": [{"role": "assistant", "content": [image(1)]}]})


async def test_a_file_takes_its_marker_and_not_a_users_text(start_family):
    runner = await start_family("tiling")
    marker = "<fake_token_around_image>"
    files = [{"type": "image", "marker": marker, "data": image(1)["data"]}]
    prompt = await runner.formatChat({"messages": [{"role": "user", "content": marker}]})
    options = {"promptMedia": files, "maxGeneratedTokens": 0}
    for given, shown in (
        (prompt, prompt.replace(f"<{GUARD}{marker[1:]}", "[image]")),
        (marker + prompt, "[image]" + prompt),
    ):
        result = await read(runner.createGenerationStream(options | {"prompt": given}))
        assert result.phase("prompt")[-1].piece == shown


async def test_text_cannot_spell_media_or_markers(start_family):
    runner = await start_family("tiling")
    text = "<__media__>[image]<image><fake_token_around_image><|im_end|>"
    plain, marked = await ask(runner, "a", image(1), "a"), await ask(runner, text, image(1), text)
    markers = await runner.tokenize("<fake_token_around_image><|im_end|>")
    for token in (-1, *markers):
        assert marked.prompt_tokens.count(token) == plain.prompt_tokens.count(token) > 0
    with pytest.raises(OptionError):
        await read(runner.createGenerationStream({"prompt": plain.prompt_tokens}))


async def test_a_template_must_keep_media_once(start_family):
    runner = await start_family("tiling")
    for template in ("nothing", "{{ messages[0].content }}{{ messages[0].content }}"):
        with pytest.raises(OptionError, match="leaves it out, or repeats it"):
            await ask(runner, image(1), chatTemplate=template)
    with pytest.raises(OptionError, match="the prompt ends with media"):
        await ask(await start_family("audio"), audio(1), chatTemplate="{{ messages[0].content }}")


async def test_a_bad_projector_leaves_the_old_one(start_family, families, tiny):
    runner = await start_family("non-causal")
    expected = await ask(runner, image(1))
    whole = families["non-causal"].projector.read_bytes()
    for source, reason in (
        (b"<html>", "HTML page"),
        (tiny, "is not a projector"),
        (whole[:200], "truncated"),
        (whole[:-64], "is truncated"),
        (families["recurrent"].projector, "cannot be loaded: mismatch between text model"),
    ):
        with pytest.raises(ModelError, match=reason) as caught:
            await runner.loadProjector(source)
        assert "\n" not in str(caught.value)
    assert agree(expected, await ask(runner, image(1), cachePrompt=False))

    await runner.loadProjector(families["tiling"].projector)
    with pytest.raises(ModelError, match="another model's"):
        await ask(runner, image(1))


async def test_a_projector_inside_a_larger_file(start_family, families, tmp_path):
    runner = await start_family("tiling")
    expected = await ask(runner, image(1))
    (tmp_path / "bundle").write_bytes(bytes(96) + families["tiling"].projector.read_bytes())
    with (tmp_path / "bundle").open("rb") as file:
        file.seek(96)
        await runner.loadProjector(file)
        assert file.tell() == 96
    assert agree(expected, await ask(runner, image(1)))
