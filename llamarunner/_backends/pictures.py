"""Decodes pictures with Pillow, so that the model sees what a picture viewer shows.

The core gets each as a plain PNG: upright, opaque, and in sRGB. This may run in a sandbox,
so everything that it needs is imported here.
"""

import base64
import binascii
import contextlib
import copy  # noqa: F401 (Pillow imports it only when it needs it)
import functools
import io
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from PIL import (  # noqa: F401 (each plugin registers its format, and the rest load lazily)
    AvifImagePlugin,
    BmpImagePlugin,
    GifImagePlugin,
    Image,
    ImageCms,
    ImageOps,
    JpegImagePlugin,
    MpoImagePlugin,
    PngImagePlugin,
    PpmImagePlugin,
    TiffImagePlugin,
    TiffTags,
    WebPImagePlugin,
)

from .._errors import refusal

_FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")
_MOST_PIXELS = 8192 * 8192
_MOST_ASPECT_RATIO = 200
_MOST_FILES = 128
_CACHE_BYTES = 64 * 2**20
# Base64 keeps the GIL, so it gets a block at a time.
_BLOCK = 3 * 2**18

Image.preinit()


class _Cache:
    """A conversation brings all of its pictures again with each turn."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries = OrderedDict[tuple[str, bytes], msgspec.Raw]()

    def get(self, scope: str, data: bytes, make: Callable[[], msgspec.Raw]) -> msgspec.Raw:
        with self._lock:
            known = self._entries.pop((scope, data), None)
        entry = known or make()
        with self._lock:
            self._entries[scope, data] = entry
            while (
                sum(len(old) + len(new) for (_, old), new in self._entries.items()) > _CACHE_BYTES
            ):
                self._entries.popitem(last=False)
        return entry


_cache = _Cache()


def _from_base64(text: str, path: str) -> bytes:
    text = text.replace("\n", "").replace("\r", "").rstrip("=")
    text += "=" * (-len(text) % 4)
    blocks = (text[at : at + _BLOCK] for at in range(0, len(text), _BLOCK))
    try:
        return b"".join(base64.b64decode(block, b"-_", validate=True) for block in blocks)
    except binascii.Error:
        reason = "is not base64; give the file's contents, not a path or a URL"
        raise refusal(path, reason) from None


@contextlib.contextmanager
def _blaming(path: str, reason: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # Pillow's readers raise many kinds for a bad file
        raise refusal(path, reason) from error


def _opened(data: bytes, path: str) -> Image.Image:
    """Only the header is read. `Image.open` would warn of a huge picture that we refuse anyway."""
    for name in _FORMATS:
        reader, accepts = Image.OPEN[name]
        if accepts and accepts(data[:16]) is True:
            break
    else:
        is_heic = data[4:8] == b"ftyp"
        advice = "; HEIC is not read, so save it as JPEG" if is_heic else ""
        raise refusal(path, f"is not a PNG, JPEG, WebP, AVIF, GIF, BMP or TIFF image{advice}")
    with _blaming(path, "the image's header is damaged, or states a huge size"):
        picture = reader(io.BytesIO(data), "")
    size = f"is {picture.width} by {picture.height}"
    if picture.width * picture.height > _MOST_PIXELS:
        raise refusal(path, f"{size}, and the limit is {_MOST_PIXELS} pixels")
    if max(picture.size) > min(picture.size) * _MOST_ASPECT_RATIO:
        raise refusal(
            path, f"{size}, and one side may be at most {_MOST_ASPECT_RATIO} times the other"
        )
    return picture


def _as_viewed(picture: Image.Image) -> Image.Image:
    picture.load()
    profile = picture.info.get("icc_profile")
    ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode.startswith("I"):
        # Converting would clip 16 bits to 8, and not scale them.
        picture = picture.convert("I").point(lambda value: value / 257 + 0.5).convert("L")
    alpha = None
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        alpha = picture.getchannel("A")
    if picture.mode not in ("RGB", "CMYK", "L"):
        picture = picture.convert("RGB")
    if profile:
        # Viewers ignore a profile that does not fit the picture.
        with contextlib.suppress(ImageCms.PyCMSError):
            target = ImageCms.createProfile("sRGB")
            picture = (
                ImageCms.profileToProfile(picture, io.BytesIO(profile), target, outputMode="RGB")
                or picture
            )
    viewed = Image.new("RGB", picture.size, "white")
    viewed.paste(picture, mask=alpha)
    return viewed


def _converted(data: bytes, path: str) -> msgspec.Raw:
    picture, file = _opened(data, path), io.BytesIO()
    with _blaming(path, "the image is damaged"):
        _as_viewed(picture).save(file, "PNG", compress_level=1)
    png = file.getbuffer()
    blocks = [
        binascii.b2a_base64(png[at : at + _BLOCK], newline=False)
        for at in range(0, len(png), _BLOCK)
    ]
    return msgspec.Raw(b"".join([b'"', *blocks, b'"']))


def _parts(options: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """All that may hold a file, each with its path."""
    for at, file in enumerate(options.get("promptMedia", ())):
        yield file, f"promptMedia[{at}]"
    for index, message in enumerate(options.get("messages", ())):
        content = message.get("content")
        for at, part in enumerate(content if isinstance(content, list) else ()):
            yield part, f"messages[{index}].content[{at}]"


def with_plain_pictures(params: bytes, scope: str, checkpoint: Callable[[], object]) -> bytes:
    """The options of a stream, with each picture decoded. `checkpoint` may raise to stop."""
    options = msgspec.json.decode(params)
    found: list[tuple[dict[str, Any], bytes, str]] = []
    for part, path in _parts(options):
        if part["type"] != "image":
            continue
        if len(found) == _MOST_FILES:
            raise refusal(path, f"is past the limit of {_MOST_FILES} media parts")
        found.append((part, _from_base64(part["data"], f"{path}.data"), f"{path}.data"))
        _opened(*found[-1][1:])
        checkpoint()
    for part, data, path in found:
        part["data"] = _cache.get(scope, data, functools.partial(_converted, data, path))
        checkpoint()
    return msgspec.json.encode(options)
