"""A date such as 03/05/2024 is read rightly or is an error, and is never a guess."""

from datetime import date, datetime, timezone

import pydantic
import pytest

from llamarunner import OptionError

from .script import Script

MAY, MARCH = date(2024, 5, 3), date(2024, 3, 5)


async def answer(runner, prompt, written, kind=date, **keywords):
    output = pydantic.create_model("Bill", due=(list[kind], ...))
    script = Script(text := f'{{"due": ["{written}"]}}')
    reply = await runner.ask(prompt, output=output, logits_processor=script, **keywords)
    assert reply.text == text
    return reply


@pytest.mark.parametrize("printed", ["03/05/2024", "3/5/24", "03-05-2024", "3-5-24"])
@pytest.mark.parametrize("written", [None, "2024-03-05", "2024-05-03", "05/03/2024", "May 3, 2024"])
async def test_a_copy_or_a_guess_needs_the_order(runner, printed, written):
    asked = runner, f"Due {printed}.", written or printed
    error = (await answer(*asked)).error
    assert f"due.0: {printed} could be 2024-03-05 or 2024-05-03; pass date_order" in str(error)
    assert (await answer(*asked, date_order="DMY")).value.due == [MAY]
    assert (await answer(*asked, date_order="MDY")).value.due == [MARCH]


@pytest.mark.parametrize(
    ("prompt", "written", "day"),
    [
        ("04/04/2024", "04/04/2024", date(2024, 4, 4)),
        ("15-03-24", "15-03-24", date(2024, 3, 15)),
        ("03.15.2024", "03.15.2024", date(2024, 3, 15)),
        ("03-MAY-24", "03-MAY-24", MAY),
        ("2024/05/03", "2024/05/03", MAY),
        ("3.5.24", "2024-03-05", MAY),
        ("15/3/85", "15/3/85", date(1985, 3, 15)),
        ("15/03/2024-03/05/2024", "03/05/2024", MAY),
        ("15/03/2024 03/05/2024", "2024-03-05", MAY),
        ("2/28/24, 3/5/24", "3/5/24", MARCH),
        ("02.28.2024 03.05.2024", "03.05.2024", MARCH),
        ("3 May 2024", "03/05/2024", MAY),
        ("03/05/2024, 5 March 2024", "2024-03-05", MARCH),
        ("59 days after 5 March 2024", "2024-05-03", MAY),
        ("03/05/1924", "2024-03-05", MARCH),
        ("15/03/2024 03/15/2024 03/05/2024", "03/05/2024", None),
        ("15.03.2024 03/05/2024", "03/05/2024", None),
        ("Hi", "03/05/2024", None),
    ],
)
async def test_the_prompt_may_settle_it(runner, prompt, written, day):
    reply = await answer(runner, prompt, written)
    assert reply.value.due == [day] if day else "could be" in str(reply.error)


async def test_a_short_year_must_be_copied(runner):
    reply = await answer(runner, "3/5/24", "24-03-05", date_order="MDY")
    assert "its year may come first" in str(reply.error)


async def test_another_message_settles_nothing(runner):
    said = [("user", "15/03/2024"), ("assistant", "2024-05-03"), ("user", "03/05/2024")]
    messages = [{"role": role, "content": text} for role, text in said]
    assert "could be" in str((await answer(runner, messages, "2024-05-03")).error)


async def test_without_dates_in_the_prompt_the_answer_may_settle_it(runner):
    reply = await answer(runner, "Hi", '03/05/2024", "03/15/2024')
    assert reply.value.due == [MARCH, date(2024, 3, 15)]


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        (datetime, "3/5/24 7:30 pm", datetime(2024, 5, 3, 19, 30)),
        (datetime, "2024-03-05T19:30:00.5", datetime(2024, 5, 3, 19, 30, 0, 500_000)),
        (pydantic.AwareDatetime, "2024-03-05T00:00:00Z", datetime(2024, 5, 3, tzinfo=timezone.utc)),
        (pydantic.conint(ge=0) | pydantic.condate(le=MAY), "3/5/35", date(1935, 5, 3)),
    ],
)
async def test_times_and_bounds(runner, kind, written, value):
    reply = await answer(runner, "3/5/24 3/5/35", written, kind, date_order="DMY")
    assert reply.value.due == [value]


async def test_a_chat_keeps_the_order_and_a_wrong_one_is_refused(runner):
    chat = runner.chat(date_order="MDY", logits_processor=Script('"3/5/24"'))
    assert (await chat.ask("Hi", output=date)).value == MARCH
    with pytest.raises(OptionError, match="date_order"):
        await runner.ask("Hi", output=date, date_order="day")
