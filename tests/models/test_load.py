"""What `load` adds to finding a model: revisions, progress, context keywords and a name."""

import threading

import pytest

from llamarunner import ModelError, OptionError, load, sync
from tests.models.checkpoints import write_checkpoint
from tests.support import tiny_models

REPO = "acme/tiny"


@pytest.fixture
def two_commits(hub, tmp_path):
    """Each one's commit, by its model's chat template."""
    commits = {}
    for name in ("old", "new"):
        model = tiny_models.write_llama(tmp_path / "m.gguf", chat_template=name)
        commits[name] = hub.publish(REPO, {"m.gguf": model.read_bytes()})
    hub.tags["v1"] = commits["old"]
    return commits


async def template(revision=None):
    async with load(REPO, revision=revision, n_threads=1) as runner:
        return (await runner.info()).chatTemplate


async def test_a_revision_is_loaded_also_without_the_hub(hub, two_commits):
    revisions = ("v1", None, two_commits["old"], "main")
    for hub.outage in (None, 503):
        assert [await template(each) for each in revisions] == ["old", "new", "old", "new"]


async def test_no_other_revision_stands_in(hub, two_commits):
    await template()
    with pytest.raises(ModelError, match="it has no such revision"):
        await template("v9")
    hub.refused["m.gguf"] = 403
    with pytest.raises(ModelError, match="403"):
        await template("v1")


async def test_a_revision_needs_a_hub_model(hub, tiny):
    for model, revision in ((tiny, "v1"), (tiny.read_bytes(), "v1"), (REPO, "../x"), (REPO, 2)):
        with pytest.raises(OptionError, match=r"^revision: "):
            await load(model, revision=revision)


def test_progress_is_told_on_the_calling_thread_until_each_step_is_done(hub, tmp_path):
    hub.publish(REPO, folder := write_checkpoint(tmp_path / "repo"))
    last, threads = {}, set()

    def show(news):
        last[news.step, news.file] = news.done, news.total
        threads.add(threading.current_thread())

    sync.load(REPO, on_progress=show).close()
    size = (folder / "model.safetensors").stat().st_size
    assert (last["download", "model.safetensors"], threads) == (
        (size, size),
        {threading.current_thread()},
    )
    assert last["convert", ""][0] == last["convert", ""][1] > 0
    last.clear()
    sync.load(REPO, on_progress=show).close()
    assert last == {}


async def test_an_error_in_the_callback_is_raised_as_it_is(hub, two_commits):
    async def refuse(news):
        raise LookupError(news.file)

    with pytest.raises(LookupError, match=r"m\.gguf"):
        await load(REPO, on_progress=refuse)


async def test_context_options_are_keywords(tiny):
    options = {"context": {"nCtx": 128, "nSeqMax": 3}}
    async with load(tiny, options, n_ctx=256, n_threads=1) as runner:
        context = (await runner.info()).context
    assert (context.nCtx, context.nSeqMax, context.nThreads) == (256, 3, 1)
    with pytest.raises(OptionError, match=r"n_ctxx.*nCtx|n_ctxx.*n_ctx"):
        load(tiny, n_ctxx=256)


async def test_a_runner_is_known_by_the_name_that_it_was_given(hub, two_commits, tmp_path):
    folder = write_checkpoint(tmp_path / "my model")
    for model, name in ((REPO, REPO), (folder, "my model"), (f"{folder}:F16", "my model:F16")):
        async with load(model, n_threads=1) as runner:
            assert repr(runner) == f"<LlamaRunner {name!r}, 0 live calls>"


@pytest.mark.parametrize("name", ["T5ForConditionalGeneration", "LLaDAModelLM"])
async def test_nobody_is_sent_to_install_torch_for_a_model_that_cannot_run(
    tmp_path, monkeypatch, name
):
    monkeypatch.setattr("llamarunner._models.conversion._reading.find_spec", lambda _: None)
    folder = write_checkpoint(tmp_path / "m", architectures=[name], model_type="t5")
    with pytest.raises(ModelError, match=f"cannot run .*{name} is an encoder-decoder or diffusion"):
        await load(folder)
