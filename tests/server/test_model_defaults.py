"""The sampling that a GGUF recommends fills what the command line and requests leave out."""

import pytest

from llamarunner._fields.server import translate_fields
from tests.jsonl import talking
from tests.server.process import serving
from tests.support import tiny_models
from tests.support.running import generate


@pytest.fixture(scope="module")
def opinionated(tmp_path_factory):
    """Only its top-k keeps it from rambling."""
    path = tmp_path_factory.mktemp("opinionated") / "m.gguf"
    return tiny_models.write_llama(path, sampling={"top_k": 1, "temp": 50.0})


async def test_requests_take_them_unless_they_override_them(opinionated, start, tmp_path):
    runner = await start(opinionated)
    greedy = (await generate(runner, "hello", 12)).text
    request = {"prompt": "hello", "n_predict": 12, "seed": 1}
    async with talking.serving(runner, tmp_path) as client:
        assert talking.text_of(await client.ask(request)) == greedy
        assert talking.text_of(await client.ask(request | {"top_k": 40})) != greedy
    with serving(opinionated) as server:
        assert server.post("/completion", **request)["content"] == greedy
        assert server.post("/completion", **request, top_k=40)["content"] != greedy
        assert server.get("/props")["default_generation_settings"]["params"]["top_k"] == 1


def test_the_command_line_takes_them(opinionated, cli):
    flags = ("run", "-m", opinionated, "--raw", "-p", "hello", "-n", 12, "--seed", 1)
    assert cli(*flags).ok() == cli(*flags, "--temp", 0).ok() != cli(*flags, "--top-k", 40).ok()


async def test_the_streams_keep_their_own_defaults(opinionated, start):
    runner, plain = await start(opinionated), await start()
    options = {"samplers": [{"type": "dist", "seed": 1}]}
    assert (await generate(runner, **options)).tokens == (await generate(plain, **options)).tokens


@pytest.mark.parametrize(
    ("recommended", "fields", "same_as"),
    [
        ({"penalty_repeat": "1.1", "min_p": "0.0"}, {}, {"repeat_penalty": 1.1, "min_p": 0}),
        ({"sequence": "top_k;temperature"}, {}, {"samplers": "kt"}),
        ({"sequence": "top_k;temperature"}, {"top_p": 0.5}, {"top_p": 0.5}),
        ({"mirostat": "2"}, {"top_k": 5}, {"top_k": 5}),
        ({"top_k": "1"}, {"samplers": [{"type": "dist"}]}, {"samplers": [{"type": "dist"}]}),
        ({"top_p": "7", "temp": "nan", "sequence": "odd", "seed": "1", "other": "1"}, {}, {}),
    ],
)
async def test_they_never_undo_a_given_field_or_fail_a_request(recommended, fields, same_as):
    metadata = {f"general.sampling.{name}": text for name, text in recommended.items()}
    # Only the caller's own sampling fields turn this off.
    expected = await translate_fields(None, same_as | ({} if fields else {"greedyStructure": True}))
    assert await translate_fields(None, fields, None, metadata) == expected
