"""Whatever a type's grammar allows, its library reads. And the grammar allows the right value."""

import json
import random
import re
import uuid
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from ipaddress import IPv4Network, IPv6Network
from typing import Annotated, Literal

import msgspec
import pydantic
import pytest

from llamarunner import OptionError, load
from llamarunner._asking.codecs import codec_for
from llamarunner._asking.functions import function_tool
from llamarunner._options import python_types, validate
from llamarunner._options.python_types.dates import Dates
from tests.chat.schemas import sampling
from tests.chat.walks import DeadEndError, Walker

from . import kinds
from .kinds import Card, Gift, having
from .script import Script, calls

pytestmark = pytest.mark.filterwarnings("ignore:The `PaymentCardNumber` class is deprecated")

CASES = [(kind, "pydantic") for kind in kinds.STANDARD + kinds.PYDANTICS]
CASES += [(kind, "msgspec") for kind in kinds.STANDARD + kinds.MSGSPECS]
MESSAGES = [{"role": "user", "content": "Hi"}]


def holder(kind, library="pydantic"):
    """A class with one such field, and its library's own reader."""
    if library == "pydantic":
        cls = pydantic.create_model("Holder", x=(kind, ...))
        return cls, cls.model_validate_json
    cls = msgspec.defstruct("Holder", [("x", kind)])
    return cls, msgspec.json.Decoder(cls).decode


def check_draws(compiled, read, count):
    walker, texts = Walker(compiled["$compiled"], random.Random(0)), []
    while len(texts) < count:
        with suppress(DeadEndError):
            texts.append(walker.draw())
    for text in texts:
        read(text)


def in_some_order(read):
    """Where a date such as 03/05/2024 has bounds, only one of its readings need be within them."""

    def reading(text):
        try:
            return read(text, Dates(order="DMY"))
        except ValueError:
            return read(text, Dates(order="MDY"))

    return reading


def compiled_answer(schema):
    return validate("createGenerationStream", {"prompt": "a", "jsonSchema": schema})["jsonSchema"]


@pytest.mark.parametrize(("kind", "library"), CASES)
def test_what_a_class_allows_its_library_reads(kind, library):
    cls, read = holder(kind, library)
    check_draws(compiled_answer(cls), read, 40)
    if re.search("amount|written", str((codec := codec_for(cls)).schema)):
        check_draws(compiled_answer(codec.schema), in_some_order(codec.read), 40)


@pytest.mark.parametrize("kind", kinds.CONVERTED)
@pytest.mark.parametrize("count", [100, pytest.param(3000, marks=pytest.mark.heavy)])
def test_what_needs_our_reader_is_read_and_is_refused_without_it(kind, count):
    cls = holder(kind)[0]
    for codec in (codec_for(cls), python_types.codec_for(cls)):  # an output, and a tool
        check_draws(compiled_answer(codec.schema), in_some_order(codec.read), count)
    with pytest.raises(OptionError, match=r"use the inner type|use a Decimal, or bounds"):
        compiled_answer(cls)


@pytest.mark.heavy
@pytest.mark.parametrize(("kind", "library"), CASES)
def test_many_draws_as_an_output_and_as_a_tools_parameters(kind, library):
    cls, read = holder(kind, library)
    codec = codec_for(cls)
    check_draws(compiled_answer(codec.schema), in_some_order(codec.read), 500)
    tools = [{"function": {"name": "f", "parameters": cls, "strict": True}}]
    [tool] = validate("createChatStream", {"messages": MESSAGES, "tools": tools})["tools"]
    check_draws(tool["function"]["parameters"], read, 500)


@pytest.mark.parametrize(
    "cases",
    [CASES[5::12], pytest.param(CASES, marks=pytest.mark.heavy)],
    ids=["some", "all"],
)
async def test_what_a_random_model_writes_is_read(runner, cases):
    finished = 0
    for seed, (kind, library) in enumerate(cases):
        output = holder(kind, library)[0]
        keywords = {"samplers": sampling(seed), "max_tokens": 400, "date_order": "DMY"}
        reply = await runner.ask("Hi", output=output, **keywords)
        if reply.finish_reason == "eos":
            assert isinstance(reply.value, output)
            finished += 1
    assert finished > len(cases) * 0.8


LONG = "12345678901234567890.123456789012345678901"
MONEY = having(Decimal, max_digits=8, decimal_places=2, ge=0)
SOON = datetime.now(timezone.utc).replace(microsecond=0) + timedelta(hours=5)


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        (Decimal, '"$3,802.94"', Decimal("3802.94")),
        (Decimal, '"-€ 1.234,50"', Decimal("-1234.50")),
        (Decimal, '"1,234 EUR"', Decimal(1234)),
        (MONEY, '"USD 999,999.90"', Decimal("999999.90")),
        (Decimal, f'"{LONG}"', Decimal(LONG)),
        (Decimal | None, LONG, Decimal(LONG)),
        (dict[str, list[Decimal]], '{"a": [1.10, "$2"]}', {"a": [Decimal("1.10"), Decimal(2)]}),
        (Decimal | str, '"$5"', "$5"),
        (Card | Gift, '{"kind": "card", "total": "$5"}', Card(total=5)),
        (Card | Gift, '{"kind": "gift", "total": "$5"}', Gift(total="$5")),
        (Fraction, "0.1", Fraction(1, 10)),
        (Fraction, '"-1/3"', Fraction(-1, 3)),
        (datetime, '"2024-02-29T10:30:00"', datetime(2024, 2, 29, 10, 30)),
        (datetime, '"2024-02-29 10:30:00Z"', datetime(2024, 2, 29, 10, 30, tzinfo=timezone.utc)),
        (date, '"3 May 2024"', date(2024, 5, 3)),
        (date, '"Sept. 3rd, 2021"', date(2021, 9, 3)),
        (date, '"03/15/2024"', date(2024, 3, 15)),
        (date, '"15/3/2024"', date(2024, 3, 15)),
        (date, '"29-FEB-2024"', date(2024, 2, 29)),
        (date | uuid.UUID, '"03.05.2024"', date(2024, 5, 3)),
        (date | str, '"3 May 2024"', "3 May 2024"),
        (having(date, gt=date(2024, 5, 2)), '"May 3, 2024"', date(2024, 5, 3)),
        (datetime, '"3 May 2024 at 7:30 PM"', datetime(2024, 5, 3, 19, 30)),
        (datetime, '"2024/05/03 00:30"', datetime(2024, 5, 3, 0, 30)),
        (time, '"12 a.m."', time(0)),
        (timedelta, '"1.5 hours"', timedelta(minutes=90)),
        (having(timedelta, gt=timedelta(0)), '"2 days, 3h and 5 min"', timedelta(2, 11_100)),
        (time, '"10:30:00"', time(10, 30)),
        (pydantic.PastDate, '"1999-12-31"', date(1999, 12, 31)),
        # Named, since the time would give each worker another id.
        pytest.param(pydantic.FutureDatetime, f'"{SOON.isoformat()}"', SOON, id="soon"),
        (having(time, le=time(17)), '"17:00:00"', time(17)),
        (timedelta, '"PT1H0.5S"', timedelta(hours=1, seconds=0.5)),
        (having(timedelta, gt=timedelta(0)), '"PT90M"', timedelta(minutes=90)),
        (having(timedelta, le=timedelta(days=2)), '"P1DT2H30M"', timedelta(hours=26.5)),
        (IPv4Network, '"172.16.0.0/12"', IPv4Network("172.16.0.0/12")),
        (IPv6Network, '"fe80::/10"', IPv6Network("fe80::/10")),
        (pydantic.EmailStr, '"o.n+x@mail.example.org"', "o.n+x@mail.example.org"),
        (having(str, pattern=re.compile("^ab$", re.IGNORECASE)), '"aB"', "aB"),
        (kinds.Access, "3", kinds.Access.READ | kinds.Access.WRITE),
        (dict[int, bool], '{"-12": true}', {-12: True}),
        (date | datetime, '"3 May 2024 07:30 PM"', datetime(2024, 5, 3, 19, 30)),
        (pydantic.Json[list[Decimal]] | None, '[1.10, "$2"]', [Decimal("1.10"), Decimal(2)]),
        (pydantic.PaymentCardNumber, '"4242424242424242"', "4242424242424242"),
        (pydantic.PaymentCardNumber, '"378282246310005"', "378282246310005"),
        (having(pydantic.ByteSize, gt=0, le=2 * 10**9), '"1.5 GiB"', 3 * 2**29),
        (having(pydantic.ByteSize, gt=0), '"0.25kB"', 250),
        (having(pydantic.AnyUrl, max_length=11), '"http://a.b"', pydantic.AnyUrl("http://a.b/")),
        (having(float, multiple_of=0.1), "0.3", 0.3),
        (having(float, multiple_of=0.1), "98765432.1", pytest.approx(98765432.1, rel=1e-15)),
        (float | str, '"$5"', "$5"),
    ],
)
async def test_the_right_value_comes_through(runner, kind, written, value):
    script = Script(text := f'{{"x": {written}}}')
    reply = await runner.ask("Hi", output=holder(kind)[0], logits_processor=script)
    assert (reply.text, reply.value.x) == (text, value)
    assert not isinstance(value, Decimal) or str(reply.value.x) == str(value)


async def test_a_miscopied_card_number_is_an_error_and_not_another_number(runner):
    script = Script(text := '{"x": "4242424242424243"}')
    output = holder(pydantic.PaymentCardNumber)[0]
    reply = await runner.ask("Hi", output=output, logits_processor=script)
    assert reply.text == text
    assert "luhn" in str(reply.error)


async def test_a_tool_is_shown_short_schemas_and_gets_every_digit(runner):
    got = []

    def pay(total: MONEY, tip: Decimal | None, due: pydantic.FutureDate):
        got.append((total, tip, due))

    properties = function_tool(pay, "tools").parameters["properties"]
    digits = {"minimum": 0, "maxDigits": 8, "decimalPlaces": 2}
    assert properties["total"] == {"type": "string", "format": "decimal"} | digits
    assert properties["due"] == {
        "type": "string",
        "format": "date",
        "formatExclusiveMinimum": "now",
    }
    call = calls(("pay", {"total": "3802.90", "tip": 0, "due": "2999-01-01"}))
    script = Script(call.replace('"tip": 0', f'"tip": {LONG}'), "Done.")
    await runner.chat(tools=[pay], logits_processor=script).ask("Go.")
    assert got == [(Decimal("3802.90"), Decimal(LONG), date(2999, 1, 1))]


@pytest.mark.parametrize("kind", [Decimal, Decimal | None, MONEY, pydantic.PastDate, kinds.Size])
def test_a_description_is_kept(kind):
    schema = codec_for(holder(having(kind, description="In euros"))[0]).schema
    assert schema["properties"]["x"]["description"] == "In euros"


class Patterned(pydantic.json_schema.GenerateJsonSchema):
    def get_decimal_pattern(self, schema):
        return self.build_decimal_pattern(schema)


@pytest.mark.parametrize(
    "constraints",
    [{}, {"max_digits": 5}, {"decimal_places": 2}, {"max_digits": 5, "decimal_places": 2, "gt": 1}],
)
def test_a_decimal_in_the_schema_that_pydantic_writes_with_a_pattern(constraints):
    cls, read = holder(having(Decimal | None, **constraints))
    # As a string, so that no float rounds it.
    check_draws(
        compiled_answer(cls.model_json_schema(schema_generator=Patterned)),
        lambda text: read(json.dumps(json.loads(text, parse_float=str))),
        100,
    )


@pytest.mark.heavy
def test_many_decimals_with_their_own_limits_are_all_enforced():
    fields = {f"f{n}": (having(Decimal, ge=n), ...) for n in range(30)}
    codec = codec_for(pydantic.create_model("Sheet", **fields))
    check_draws(compiled_answer(codec.schema), codec.read, 5)


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (dict[tuple[int, int], str], "a key in JSON cannot be an array"),
        (having(Literal[kinds.Tone.WARM], title="Tone"), "pydantic reads none of the values"),
        (holder(dict[Literal[1, 2], str])[0], "cannot read the key 1 from JSON"),
        (holder(dict[date | kinds.Half | None, kinds.Half])[0], "cannot read the key 0.5"),
        (Annotated[float, msgspec.Meta(multiple_of=0.1)], "msgspec refuses most floats"),
        (having(set[timedelta], min_length=2), "iso-duration, where two texts can be one value"),
        (having(set[tuple[int, pydantic.AnyUrl]], min_length=2), "two texts can be one value"),
        (having(dict[datetime, int], min_length=2), "two texts can be one value"),
        (having(set[pydantic.constr(to_lower=True)], min_length=2), "to_lower may merge"),
        (having(set[frozenset[int]], min_length=2), "a set of sets"),
        (having(set[kinds.Link], min_length=2), "a set of a recursive type"),
    ],
)
async def test_a_type_that_could_not_be_read_is_refused(runner, kind, reason):
    with pytest.raises(OptionError, match=reason):
        await runner.ask("Hi", output=kind)


TOTALS = [
    "Total due: ${:,}",
    "Invoice 7 from Acme. Amount payable: {:,} EUR",
    "Please pay £{:,} by Friday.",
    "TOTAL {}",
    "We owe them USD {:,} in total.",
    "Grand total ....... €{:,}",
]


DAYS = ["%-d %B %Y", "%B %-d, %Y", "%d %b %Y", "%Y-%m-%d", "%b %-d %Y", "%Y/%m/%d"]


def an_amount(rng, at):
    amount = Decimal(rng.randint(100, 10 ** rng.randint(3, 9))).scaleb(-2)
    amount = amount if at else Decimal("3802.94")
    return amount, TOTALS[at % len(TOTALS)].format(amount)


def a_date(rng, at):
    day = date(1990, 1, 1) + timedelta(rng.randrange(14_000))
    return day, f"The invoice from Acme is due on {day:{DAYS[at % len(DAYS)]}}."


def a_duration(rng, at):
    count, unit = rng.randint(2, 90), ("minutes", "hours", "days", "seconds", "weeks")[at % 5]
    return timedelta(**{unit: count}), f"The job takes {count} {unit}."


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "draw"), [("total", an_amount), ("date", a_date), ("duration", a_duration)]
)
async def test_a_real_model_gets_values_right(name, draw):
    rng, right = random.Random(7), []
    async with load("HuggingFaceTB/SmolLM2-360M-Instruct", {"context": {"nThreads": 1}}) as runner:
        for value, text in (draw(rng, at) for at in range(36)):
            output = pydantic.create_model("Record", **{name: (type(value), ...)})
            prompt = f"Extract the {name} as JSON.\n\n{text}"
            reply = await runner.ask(prompt, output=output, temperature=0)
            right.append(getattr(reply.value, name) == value)
    assert right[0]
    assert sum(right) >= 33
