"""The model sees what a picture viewer shows."""

import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from tests.support.platforms import SANDBOX
from tests.support.running import starter
from tests.support.tiny_projectors import agree, ask, noise

PIXELS = noise(1, 48, 32)
PICTURE = Image.fromarray(PIXELS)
GREY = PICTURE.convert("L")


def saved(picture, kind, **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def reread(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


def turned(kind, **options):
    exif = Image.Exif()
    exif[0x0112] = 6  # as a phone that is held upright writes it
    return saved(PICTURE.transpose(Image.Transpose.ROTATE_90), kind, exif=exif, **options)


def black_on_nothing():
    ink = PIXELS[..., 0] > 128
    pixels = np.zeros((*ink.shape, 4), np.uint8)
    pixels[..., 3] = 255 * ink
    return Image.fromarray(pixels), Image.fromarray(~ink)


def with_red_and_blue_swapped():
    """A profile that says so makes it the same picture."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    pure = (PIXELS > 128).astype(np.uint8) * 255
    return saved(Image.fromarray(pure[..., ::-1]), "PNG", icc_profile=profile), Image.fromarray(
        pure
    )


def cases():
    inked, seen = black_on_nothing()
    palette = seen.convert("P")
    lossy = {
        "jpeg": saved(PICTURE, "JPEG", progressive=True),
        "cmyk": saved(PICTURE.convert("CMYK"), "JPEG"),
        "two pictures": saved(PICTURE, "MPO", save_all=True, append_images=[GREY]),
        "avif": saved(PICTURE, "AVIF"),
        "gif": saved(PICTURE, "GIF", save_all=True, append_images=[GREY]),
    }
    return {name: (data, reread(data)) for name, data in lossy.items()} | {
        "transparent png": (saved(inked, "PNG"), seen),
        "transparent webp": (saved(inked, "WEBP", lossless=True, exact=True), seen),
        "transparent colour": (
            saved(palette, "PNG", transparency=palette.getextrema()[0]),
            Image.new("L", seen.size, 255),
        ),
        "16 bits": (saved(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257), "PNG"), GREY),
        "tiff": (saved(PICTURE, "TIFF", compression="tiff_lzw"), PICTURE),
        "bmp": (saved(PICTURE, "BMP"), PICTURE),
        "turned png": (turned("PNG"), PICTURE),
        "turned webp": (turned("WEBP", lossless=True), PICTURE),
        "turned jpeg": (
            turned("JPEG"),
            reread(turned("JPEG")).transpose(Image.Transpose.ROTATE_270),
        ),
        "profile": with_red_and_blue_swapped(),
    }


@pytest.mark.parametrize("sandbox", [False, SANDBOX])
async def test_a_file_reads_as_the_picture_that_it_shows(families, sandbox):
    family = families["mrope"]
    async with starter(family.model, sandbox=sandbox) as start:
        runner = await start()
        await runner.loadProjector(family.projector)
        other = await ask(
            runner, {"type": "image", "data": saved(Image.fromarray(noise(2, 48, 32)), "PNG")}
        )
        for name, (data, shown) in cases().items():
            expected = await ask(
                runner, {"type": "image", "data": saved(shown.convert("RGB"), "PNG")}
            )
            assert agree(expected, await ask(runner, {"type": "image", "data": data})), name
            assert not agree(expected, other)
