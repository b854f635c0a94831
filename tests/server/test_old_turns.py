"""A conversation that has outgrown the context."""

import openai
import pytest

from tests.server.process import serving

TURN = [{"role": "user", "content": "And then? " * 5}, {"role": "assistant", "content": "Nothing."}]
LONG = [*TURN * 20, TURN[0]]


@pytest.mark.parametrize("by_flag", [False, True])
def test_its_old_turns_are_dropped_only_on_request(tiny, by_flag):
    with (
        serving(tiny, "-c", 512, *["--drop-old-turns"] * by_flag) as server,
        server.openai() as client,
    ):

        def chat(drops, **more):
            fields = {} if drops == by_flag else {"drop_old_turns": drops}
            create = client.chat.completions.create
            return create(model="m", messages=LONG, max_tokens=16, extra_body=fields, **more)

        with pytest.raises(openai.BadRequestError, match="context"):
            chat(False)
        dropped = chat(True).dropped_messages
        assert 20 < dropped < 40
        assert list(chat(True, stream=True))[-1].dropped_messages == dropped
        respond = client.responses.create
        response = respond(model="m", input=LONG, max_output_tokens=16, truncation="auto")
        assert response.dropped_messages == dropped
        with pytest.raises(openai.BadRequestError, match="context"):
            respond(model="m", input=LONG, truncation="disabled")
