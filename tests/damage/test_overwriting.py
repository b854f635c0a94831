"""A model's file changes while it is served: the old model answers, or there is an error."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from llamarunner import ModelError
from tests.support.platforms import IS_WINDOWS, SANDBOX, posix_only
from tests.support.running import generate, run_python, starter
from tests.support.tiny_models import write_llama

FRESH = {"cachePrompt": False}
MAPPED = {"ownKernels": False}  # ours would copy the weights


@pytest.fixture
def served(tiny, tmp_path):
    return Path(shutil.copy(tiny, tmp_path / "served.gguf"))


@pytest.fixture
def new(tmp_path):
    return write_llama(tmp_path / "new.gguf", seed=1)


def copy_with_the_same_date(new, served):
    status = served.stat()
    shutil.copyfile(new, served)
    os.utime(served, ns=(status.st_atime_ns, status.st_mtime_ns))


def edit_in_place(_, served):
    with served.open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"\1\2\3\4")


WRITES = {
    "cp": shutil.copyfile,
    "cp-p": copy_with_the_same_date,
    "edit": edit_in_place,
    "truncate": lambda _, served: os.truncate(served, 100),
}


@pytest.mark.parametrize(
    ("write", "sandbox"),
    [("edit", False), ("edit", SANDBOX)]  # Windows lets no mapped file shrink
    if IS_WINDOWS
    else [*((name, False) for name in WRITES), ("truncate", SANDBOX)],
)
async def test_mapped_weights_that_were_written_are_an_error(served, new, write, sandbox):
    async with starter(served, sandbox=sandbox) as start:
        runner, copied = await start(**MAPPED), await start(served, {"useMmap": False})
        old = (await generate(runner)).tokens
        WRITES[write](new, served)
        with pytest.raises(ModelError, match=r"served\.gguf was overwritten while in use"):
            await generate(runner, **FRESH)
        with pytest.raises(ModelError, match="overwritten"):
            await runner.embed({"inputs": ["hello"]})
        assert (await generate(copied)).tokens == old
        await runner.initialize({}, new)
        assert (await generate(runner)).tokens != old


@posix_only("way to replace an open file")
async def test_renaming_replacing_and_deleting_do_no_harm(start, served, new):
    runner = await start(served, **MAPPED)
    old = (await generate(runner)).tokens
    moved = served.with_name("moved.gguf")
    for change in (
        lambda: served.chmod(0o400),
        lambda: os.link(served, moved),
        lambda: new.replace(served),
        moved.unlink,
    ):
        change()
        assert (await generate(runner, **FRESH)).tokens == old


async def test_a_later_shard_is_watched_too(start, tmp_path):
    runner = await start(write_llama(tmp_path / "model.gguf", split_count=3), **MAPPED)
    edit_in_place(None, max(tmp_path.iterdir()))
    with pytest.raises(ModelError, match="overwritten"):
        await generate(runner)


@pytest.mark.parametrize("turns", [6, pytest.param(100, marks=pytest.mark.heavy)])
@posix_only("way to shrink a mapped file")
def test_cp_at_any_moment_gives_one_model_or_an_error(tiny, served, new, turns):
    source = """
        import random, shutil, sys, threading
        from llamarunner import ModelError, sync

        old, new, served, turns = sys.argv[1:]
        # A long prompt keeps the compute threads in the weights.
        options = {"prompt": "hello " * 200, "maxGeneratedTokens": 8, "cachePrompt": False}

        def answer(model, into, repeats=1, on_load=lambda: None):
            context = {"nCtx": 512, "nThreads": 2, "ownKernels": False}
            with sync.load(model, {"context": context}) as runner:
                on_load()
                for _ in range(repeats):
                    into.append("")
                    for chunk in runner.createGenerationStream(options):
                        into[-1] += chunk.piece

        right, given, errors = [], [], 0
        answer(old, right), answer(new, right)
        for turn in range(int(turns)):
            shutil.copyfile(old, served)
            delay = random.Random(turn).random() / 100
            copier = threading.Timer(delay, shutil.copyfile, (new, served))
            try:
                if turn % 2:
                    answer(served, given, 1000, copier.start)
                else:
                    copier.start()
                    answer(served, given)
            except ModelError:
                errors += 1
            copier.join()
        assert all(right[0].startswith(each) or right[1].startswith(each) for each in given)
        assert errors >= int(turns) // 2
    """
    finished = run_python(source, tiny, new, served, turns)
    assert (finished.returncode, finished.stderr) == (0, "")


@pytest.mark.parametrize("handler", ["none", "faulthandler", "own"])
@posix_only("SIGBUS")
def test_the_hosts_own_bus_errors_are_still_its_own(tiny, served, handler):
    source = """
        import faulthandler, mmap, os, resource, signal, sys
        from llamarunner import sync

        model, other, handler = sys.argv[1:]
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if handler == "faulthandler":
            faulthandler.enable()
        if handler == "own":
            signal.signal(signal.SIGBUS, lambda *_: sys.exit("handled"))
        with sync.load(model), open(other, "r+b") as file:
            if handler == "own":
                signal.raise_signal(signal.SIGBUS)
            mapping = mmap.mmap(file.fileno(), 0)
            file.truncate(0)
            mapping[0]
    """
    finished = run_python(source, tiny, served, handler)
    assert (finished.returncode, finished.stderr.partition("\n")[0]) == {
        "none": (-signal.SIGBUS, ""),
        "faulthandler": (-signal.SIGBUS, "Fatal Python error: Bus error"),
        "own": (1, "handled"),
    }[handler]
