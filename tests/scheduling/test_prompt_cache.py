"""Long prefixes on disk. Each `async with` here is one run of a program."""

import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import pytest

from llamarunner import OptionError
from tests.support import tiny_models
from tests.support.platforms import (
    IS_WINDOWS,
    KILLED,
    SANDBOX,
    is_private,
    let_anyone_write,
    posix_only,
)
from tests.support.running import generate, generate_together, read, run_python, starter
from tests.support.scores import some_tokens

DOCUMENT = some_tokens(400)
SEEDED = {"samplers": [{"type": "dist", "seed": 1}], "topLogprobs": 1}


def question(number):
    return DOCUMENT + [tiny_models.FIRST_BYTE + ord("A") + number] * 9


def other_document(number):
    return [tiny_models.FIRST_BYTE + ord("a") + number, *DOCUMENT]


def scores(result):
    return [(x.token, x.logprob) for chunk in result.phase("generation") for x in chunk.logprobs]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache" / "prompts"


@pytest.fixture
def run(tiny, folder):
    @asynccontextmanager
    async def run(model=tiny, context=None, **arguments):
        async with starter(model, **{"prompt_cache": folder} | arguments) as start:
            yield await start(**{"nCtx": 2048} | (context or {}))

    return run


async def cached(runner, prompt, **options):
    return (await generate(runner, prompt, 2, **options)).last.usage.cachedTokens


@pytest.mark.parametrize("sandbox", [False, SANDBOX])
@pytest.mark.parametrize("budget", [1, 12])
async def test_a_restart_reuses_the_prefix_and_gives_the_same_bits(run, folder, sandbox, budget):
    async with run(prompt_cache=None) as runner:
        expected = scores(await generate(runner, question(2), **SEEDED))
    async with run(sandbox=sandbox) as runner:
        assert (await generate(runner, question(1), budget)).last.usage.cachedTokens == 0
    (file,) = folder.iterdir()
    assert is_private(file)
    assert IS_WINDOWS or stat.S_IMODE(folder.stat().st_mode) == 0o700
    async with run(sandbox=sandbox) as runner:
        result = await generate(runner, question(2), **SEEDED)
        assert (result.last.usage.cachedTokens, scores(result)) == (400, expected)
        assert (await runner.metrics()).promptTokens == 9
        assert (await runner.loadState(file)).tokens == question(1)
    assert list(folder.iterdir()) == [file]


@pytest.mark.parametrize("name", ["hybrid", "lfm2", "gemma4", "recurrent"])
@pytest.mark.parametrize("context", [{"ramCacheMiB": 0}, {"ramCacheMiB": 8, "swaFull": False}])
async def test_a_running_state_is_saved_where_prompts_part(run, request, name, context):
    model, counts = request.getfixturevalue(name), []
    async with run(model, context, prompt_cache=None) as runner:
        expected = scores(await generate(runner, question(3), **SEEDED))
    for number in (1, 1, 2, 3):
        async with run(model, context) as runner:
            result = await generate(runner, question(number), **SEEDED)
            counts.append(result.last.usage.cachedTokens)
    assert (counts, scores(result)) == ([0, 408, 0, 400], expected)


@pytest.mark.parametrize("name", ["tiny", "hybrid"])
async def test_a_system_prompt_serves_the_second_run(run, request, name):
    counts = []
    for text in ("One?", "Two?"):
        messages = [{"role": "system", "content": "Xyz. " * 80}, {"role": "user", "content": text}]
        async with run(request.getfixturevalue(name), {"ramCacheMiB": 8}) as runner:
            chat = runner.createChatStream({"messages": messages, "maxGeneratedTokens": 2})
            counts.append((await read(chat)).last.usage.cachedTokens)
    assert counts[0] == 0
    assert counts[1] >= 400


async def test_nothing_crosses_scopes_models_or_settings(run, folder, tmp_path):
    async with run() as runner:
        await cached(runner.scoped("a"), question(1))
    other = tiny_models.write_llama(tmp_path / "other.gguf", seed=1)
    for arguments in ({"model": other}, {"context": {"kCacheDtype": "f32"}}):
        async with run(**arguments) as runner:
            assert await cached(runner.scoped("a"), question(1)) == 0
    async with run() as runner:
        adapter = await runner.loadAdapter(tiny_models.write_lora(tmp_path / "a.gguf", seed=1))
        own = runner.scoped("a")
        assert await cached(own, question(1), lora=[{"id": adapter}]) == 0
        assert await cached(own, question(1), cachePrompt=False) == 0
        assert [await cached(x, question(1)) for x in (runner, runner.scoped("b"))] == [0, 0]
        assert await cached(own, question(1)) == 408


async def test_short_and_private_prompts_leave_no_file(run, folder):
    async with run() as runner:
        await cached(runner, DOCUMENT[:200])
        await cached(runner, other_document(1), cachePrompt=False)
        with pytest.raises(OptionError, match="outside the vocabulary"):
            await cached(runner, [*DOCUMENT, 10**6])
        with pytest.raises(OptionError, match="grammar"):
            await cached(runner, DOCUMENT, grammar="root ::= (")
        runner.createGenerationStream({"prompt": "a"}).cancel()
    assert not list(folder.iterdir())


async def test_streams_that_come_together_save_once_and_all_start_from_it(run, folder):
    requests = [{"prompt": question(n), "maxGeneratedTokens": 40} for n in range(6)]
    async with run(context={"nSeqMax": 3}) as runner:
        first = await generate_together(runner, requests)
    assert len(list(folder.iterdir())) == 1
    async with run(context={"nSeqMax": 3}) as runner:
        again = await generate_together(runner, requests)
    assert min(each.last.usage.cachedTokens for each in again) >= 400
    assert [each.tokens for each in again] == [each.tokens for each in first]


async def test_a_growing_chat_keeps_one_file(run, folder):
    for length in range(300, 1500, 100):
        async with run() as runner:
            count = await cached(runner, (DOCUMENT * 4)[:length])
    assert count == 1200
    assert len(list(folder.iterdir())) == 1


async def test_the_least_recently_used_goes_first(run, folder, tmp_path):
    wide = tiny_models.write_llama(tmp_path / "wide.gguf", head_dim=64)  # 0.4 MiB a prompt
    folder.mkdir(parents=True)
    (notes := folder / "notes.state").write_bytes(bytes(2**21))
    counts = []
    for number in (1, 2, 1, 3, 1, 2):
        async with run(wide, prompt_cache_mib=1) as runner:
            counts.append(await cached(runner, other_document(number)))
        assert sum(x.stat().st_size for x in folder.iterdir() if x != notes) <= 2**20
    assert counts == [0, 0, 400, 0, 400, 0]
    async with run(wide, prompt_cache_mib=1) as runner:
        await cached(runner, DOCUMENT * 4)  # too large to keep, so it pushes out nothing
    assert len(list(folder.iterdir())) == 3


@pytest.mark.parametrize("place", [0, 13, 60, 5000, -1, "cut", "empty"])
async def test_a_damaged_file_is_replaced(run, folder, place):
    async with run() as runner:
        expected = scores(await generate(runner, question(1), **SEEDED))
    (file,) = folder.iterdir()
    data = bytearray(sound := file.read_bytes())
    if isinstance(place, int):
        data[place] ^= 1
    file.write_bytes({"cut": data[:-100], "empty": b""}.get(place, data))
    async with run() as runner:
        result = await generate(runner, question(1), **SEEDED)
    assert (result.last.usage.cachedTokens, scores(result)) == (0, expected)
    assert file.read_bytes() == sound


async def test_a_file_that_others_can_write_is_not_read(run, folder):
    async with run() as runner:
        await cached(runner, question(1))
    let_anyone_write(next(folder.iterdir()))
    async with run() as runner:
        assert await cached(runner, question(1)) == 0


async def test_a_folder_that_cannot_be_one_is_refused(run, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OptionError, match=r"prompt_cache: .*file cannot be made a folder"):
        async with run(prompt_cache=tmp_path / "file"):
            pass
    with pytest.raises(OptionError, match="a folder that was not named"):
        async with run(prompt_cache=None, prompt_cache_mib=5):
            pass


PROGRAM = """
    import os, signal, sys
    from llamarunner import sync

    model, folder, trouble = sys.argv[1:]
    if trouble == "full":
        import resource
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    if trouble == "killed":
        os.fsync = lambda descriptor: os.kill(os.getpid(), 9)
    with sync.load(model, {"context": {"nThreads": 1}}, prompt_cache=folder) as runner:
        for letter in "abcdef" if trouble == "busy" else "ab":
            options = {"prompt": letter * 300, "maxGeneratedTokens": 2}
            print(list(runner.createGenerationStream(options))[-1].usage.cachedTokens)
"""


@posix_only("limit on the size of files")
def test_a_full_disk_costs_one_warning(tiny, folder):
    finished = run_python(PROGRAM, tiny, folder, "full")
    assert finished.stdout.split() == ["0", "0"]
    assert finished.stderr.count("the prompt cache in") == 1
    assert not list(folder.iterdir())


def test_a_killed_writer_leaves_nothing_that_lasts(tiny, folder):
    assert run_python(PROGRAM, tiny, folder, "killed").returncode == KILLED
    assert [each.is_dir() for each in folder.iterdir()][:1] == [True]
    assert run_python(PROGRAM, tiny, folder, "none").stdout.split() == ["0", "0"]
    assert [each.suffix for each in folder.iterdir()] == [".state"] * 2
    assert run_python(PROGRAM, tiny, folder, "none").stdout.split() == ["299", "299"]


def test_processes_share_a_folder(tiny, folder):
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: run_python(PROGRAM, tiny, folder, "busy"), range(3)))
    assert [each.stderr for each in runs] == [""] * 3
    assert run_python(PROGRAM, tiny, folder, "busy").stdout.split() == ["299"] * 6
