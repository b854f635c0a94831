"""Seeded damage to the tiny model. Whatever the worker does, the host gets an answer."""

import random
from collections import Counter

import anyio
import gguf
import pytest

from llamarunner import LlamaError, LlamaRunner, WorkerCrashedError, load
from tests.sandbox.workers import ONE_THREAD
from tests.support.running import generate

EDGES = [0, 1, 2, 3, 7, 255, 2**15, 2**20, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**63, 2**64 - 1]
CHAT = {"messages": [{"role": "user", "content": "hello"}], "maxGeneratedTokens": 4}


def numbers_in(reader):
    """The offset and size of the header's counts, types and values, but for deep in arrays."""
    places = []
    entries = [*reader.fields.values(), *(tensor.field for tensor in reader.tensors[:12])]
    for entry in entries:
        offset = entry.offset
        for part in entry.parts[:8]:
            if part.itemsize > 1:
                places.append((offset, part.itemsize))
            offset += part.nbytes
    return places


def corrupted(data, places, header_size, seed):
    chance = random.Random(seed)
    damaged = bytearray(data)
    match chance.choice(["number", "number", "number", "header", "weights", "cut"]):
        case "number":
            offset, size = chance.choice(places)
            value = chance.choice(EDGES) % 256**size
            damaged[offset : offset + size] = value.to_bytes(size, "little")
        case "header":
            for _ in range(chance.randint(1, 4)):
                damaged[chance.randrange(header_size)] ^= 1 << chance.randrange(8)
        case "weights":
            offset = chance.randrange(header_size, len(data) - 4096)
            damaged[offset : offset + 4096] = chance.randbytes(4096)
        case "cut":
            del damaged[chance.randrange(chance.choice([header_size, len(data)])) :]
    return damaged


async def outcome(runner, model):
    with anyio.move_on_after(30):
        try:
            await runner.initialize(ONE_THREAD, model)
            await runner.info()
            await runner.createChatStream(CHAT).text()
        except LlamaError as error:
            return error.code
        return "generated"
    return "worker-hung"


@pytest.mark.parametrize("count", [25, pytest.param(500, marks=pytest.mark.heavy)])
@pytest.mark.timeout(1800)
async def test_corrupt_models_never_harm_the_host(tiny, count):
    reader = gguf.GGUFReader(tiny)
    material = tiny.read_bytes(), numbers_in(reader), reader.data_offset
    async with LlamaRunner(sandbox=True, memory_limit_mib=1024) as runner:
        await runner.initialize(ONE_THREAD, tiny)
        expected = (await generate(runner)).tokens
        outcomes = Counter([await outcome(runner, corrupted(*material, n)) for n in range(count)])
        print(dict(outcomes))
        assert outcomes.keys() >= {"generated", "invalid-model"}
        await runner.initialize(ONE_THREAD, tiny)
        assert (await generate(runner)).tokens == expected


async def test_abort_gives_the_engines_reason_and_the_old_model_stays(start, tiny, tmp_path):
    (broken := tmp_path / "broken.gguf").write_bytes(tiny.read_bytes())
    reader = gguf.GGUFReader(broken, "r+")
    reader.fields["llama.block_count"].parts[-1][0] = 0
    reader.data.flush()
    runner = await start()
    with pytest.raises(WorkerCrashedError, match=r"killed by SIGABRT: .*GGML_ASSERT"):
        await runner.initialize({}, broken)
    assert len((await generate(runner)).tokens) == 16
    with pytest.raises(WorkerCrashedError):
        await load(broken, sandbox=True)
