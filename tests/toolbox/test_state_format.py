"""The container that docs/state.md describes."""

import hashlib
import os
import struct
from collections import namedtuple
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from xxhash import xxh3_64_intdigest

from llamarunner import ContextOverflowError, ModelError, OptionError
from tests.support.platforms import IS_WINDOWS
from tests.support.running import generate
from tests.support.scores import assert_greedy, cold_logits, some_tokens
from tests.toolbox.frozen_model import SHA256, frozen_model

HEADER = struct.Struct("<8sIIQQIIQ")
Header = namedtuple("Header", "magic version count model layout cached reserved size")
PROMPT = some_tokens(30)


def parts(state):
    header = Header(*HEADER.unpack_from(state))
    tokens = list(struct.unpack_from(f"<{header.count}i", state, HEADER.size))
    return header, tokens, state[HEADER.size + 4 * header.count : -8]


def container(header, tokens, cache):
    header = header._replace(count=len(tokens), size=len(cache))
    body = HEADER.pack(*header) + struct.pack(f"<{len(tokens)}i", *tokens) + cache
    return body + struct.pack("<Q", xxh3_64_intdigest(body))


async def test_the_version_1_sample_still_loads(start):
    """Never save the sample again: users' files are like it."""
    model = frozen_model()
    assert hashlib.sha256(model).hexdigest() == SHA256
    runner = await start(model)
    sample = Path(__file__).with_name("samples") / "version-1.state"
    loaded = await runner.loadState(sample)
    assert loaded.tokens == [1, *range(100, 123)]
    logits = await runner.evaluate({"prompt": loaded.tokens})
    np.testing.assert_allclose(logits, await cold_logits(runner, loaded.tokens), atol=0.02)
    assert loaded.rebuilt  # nothing in it says which weights it came from


async def test_the_layout_is_as_documented(start, tiny):
    runner = await start()
    state = await runner.saveState({"prompt": PROMPT})
    header, tokens, cache = parts(state)
    assert (header.magic, header.version, header.reserved) == (b"LRSTATE\0", 1, 0)
    assert (tokens, header.cached) == (PROMPT, 30)
    assert container(header, tokens, cache) == state

    model = tiny.read_bytes()
    fingerprint = len(model)
    for sample in range(256):
        fingerprint = xxh3_64_intdigest(model[len(model) // 256 * sample :][:4096], fingerprint)
    assert header.model == fingerprint == int((await runner.info()).fingerprint, 16)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, cache: (header._replace(layout=1), b"another engine's bytes"),
        lambda header, cache: (header, b""),
        lambda header, cache: (header, cache[: len(cache) // 2]),
        lambda header, cache: (header, b"\xff" * len(cache)),
        lambda header, cache: (header._replace(cached=10), cache),
    ],
    ids=["other-engine", "no-cache", "half-a-cache", "noise", "more-cache-than-declared"],
)
async def test_a_cache_that_cannot_be_used_is_rebuilt_from_the_tokens(start_kind, change):
    header, tokens, cache = parts(await (await start_kind()).saveState({"prompt": PROMPT}))
    header, cache = change(header, cache)
    runner = await start_kind()
    loaded = await runner.loadState(container(header, tokens, cache))
    assert (loaded.tokens, loaded.rebuilt) == (PROMPT, True)
    result = await generate(runner, PROMPT)
    assert result.last.usage.cachedTokens == 29
    await assert_greedy(runner, PROMPT, result.tokens)


async def test_every_kind_of_damage_is_named(start, tiny):
    runner = await start()
    state = await runner.saveState({"prompt": PROMPT})
    header, tokens, cache = parts(state)

    def flipped(at):
        return state[:at] + bytes([state[at] ^ 0x80]) + state[at + 1 :]

    places = [*range(12, 200), len(state) // 2, *range(len(state) - 9, len(state))]
    for cause, damaged in {
        "not a saved state": [b"", state[:6], b"<html>", tiny, *map(flipped, range(8))],
        "version 2, which needs a newer": [container(header._replace(version=2), tokens, cache)],
        "damaged": [
            *map(flipped, places),
            *(state[:length] for length in (8, 47, 48, 56, len(state) // 2, len(state) - 1)),
            state + b"\n",
            state + state,
            state.replace(b"\n", b"\r\n"),
            state[:1000].ljust(len(state), b"\0"),
            state[:40] + b"\xff" * 8 + state[48:],
            container(header._replace(cached=31), tokens, cache),
        ],
    }.items():
        for data in damaged:
            with pytest.raises(ModelError, match=cause):
                await runner.loadState(data)
    assert (await runner.loadState(state)).tokens == PROMPT


@pytest.mark.parametrize("tokens", [[], [-1], [10**6]], ids=str)
async def test_tokens_that_no_prompt_has_are_damage(start, tokens):
    runner = await start()
    header, _, cache = parts(await runner.saveState({"prompt": [50]}))
    with pytest.raises(ModelError, match="damaged"):
        await runner.loadState(container(header._replace(cached=len(tokens)), tokens, cache))


async def test_a_state_file_is_replaced_whole_or_not_at_all(start, tmp_path, monkeypatch):
    runner, path = await start(), tmp_path / "kept.state"
    await runner.saveStateFile({"prompt": PROMPT}, path)
    before = path.read_bytes()
    with pytest.raises(ContextOverflowError):
        await runner.saveStateFile({"prompt": PROMPT * 20}, path)
    with pytest.raises(FileNotFoundError):
        await runner.saveStateFile({"prompt": PROMPT}, tmp_path / "missing/a.state")
    with pytest.raises(OptionError, match="not a regular file"):
        await runner.saveStateFile({"prompt": PROMPT}, tmp_path)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        with pytest.raises(OSError, match="No space"):
            await runner.saveStateFile({"prompt": "other"}, path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)

    with path.open("rb") as reader:
        with pytest.raises(PermissionError, match="is open") if IS_WINDOWS else nullcontext():
            await runner.saveStateFile({"prompt": [50]}, path)
        assert reader.read() == before
    if IS_WINDOWS:
        await runner.saveStateFile({"prompt": [50]}, path)
    assert (await runner.loadState(path)).tokens == [50]
