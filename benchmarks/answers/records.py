"""Messy texts that are written from known values, and the types to extract from them."""

import datetime
import random
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

_CITIES = ["Lisbon", "Tromso", "Nairobi", "Quito", "Osaka", "Tallinn", "Perth", "Halifax"]
_TRADES = ["Timber", "Freight", "Optics", "Paper", "Dairy", "Tools", "Textiles"]
_GOODS = ["cables", "toner", "pallets", "gloves", "filters", "valves", "labels", "hinges"]
_EXTRAS = ["breakfast", "parking", "sauna", "airport pickup", "late checkout", "bike hire"]
_SKILLS = ["Python", "SQL", "welding", "Excel", "Spanish", "bookkeeping", "Rust", "first aid"]
_FAULTS = ["rust", "leak", "noise", "vibration", "cracked seal", "loose belt"]
_DATES = ["%Y-%m-%d", "%B %d, %Y", "%d %B %Y", "%d %b %Y", "%A, %B %d, %Y"]
_NOISE = ["Sent from my phone", "Page 1 of 1", "--- forwarded ---", "Questions? Call 555-0142."]


class Invoice(BaseModel):
    number: str
    vendor: str = Field(description="The company that is to be paid")
    due: datetime.date = Field(description="The last day to pay")
    total: Decimal = Field(description="The amount due, with tax")
    currency: Literal["USD", "EUR", "GBP"]
    items: list[str] = Field(description="The names of the goods")
    purchase_order: str | None = None
    discount_percent: int | None = None


class Inspection(BaseModel):
    technician_id: str | None = None
    machine: str = Field(description="The machine's serial number")
    day: datetime.date
    temperature: Decimal = Field(description="At the outlet, in Celsius")
    verdict: Literal["pass", "fail", "recheck"]
    faults: list[str]
    hours: int | None = Field(None, description="Hours that the machine has run, if given")


class Booking(BaseModel):
    voucher: str | None = Field(None, description="A discount code, if there is one")
    city: str
    arrival: datetime.date
    guests: int = Field(description="The number of adults")
    price: Decimal = Field(description="For the whole stay")
    room: Literal["single", "double", "suite"]
    extras: list[str]
    floor: int | None = None


class Vacancy(BaseModel):
    company: str
    reference: str | None = None
    location: str = Field(description="The city of the job itself")
    contract: Literal["permanent", "temporary", "internship"]
    pay: Decimal = Field(description="Per month")
    deadline: datetime.date = Field(description="When applications close")
    skills: list[str]
    years: int | None = Field(None, description="Years of experience that are needed")


class _Draw(random.Random):
    def company(self) -> str:
        return f"{self.choice(_CITIES)} {self.choice(_TRADES)}"

    def code(self, letters: str) -> str:
        return f"{letters}-{self.randint(1000, 99999)}"

    def money(self, most: int) -> Decimal:
        return Decimal(self.randint(most, most * 100)) / 100

    def days(self) -> tuple[datetime.date, datetime.date]:
        first = datetime.date(2024, 1, 1) + datetime.timedelta(self.randrange(700))
        return first, first + datetime.timedelta(self.randint(3, 45))

    def spelled(self, day: datetime.date) -> str:
        return day.strftime(self.choice(_DATES))

    def some(self, words: list[str]) -> list[str]:
        return self.sample(words, self.randint(1, 3))

    def maybe(self, value: Any) -> Any:
        return value if self.random() < 0.6 else None


Written = tuple[BaseModel, list[Any]]
"""A record, and the lines that tell it. A line about a value that is missing is false."""


def _invoice(draw: _Draw) -> Written:
    issued, due = draw.days()
    record = Invoice(
        number=draw.code("INV"),
        vendor=draw.company(),
        due=due,
        total=draw.money(9000),
        currency=draw.choice(["USD", "EUR", "GBP"]),
        items=draw.some(_GOODS),
        purchase_order=draw.maybe(draw.code("PO")),
        discount_percent=draw.maybe(draw.randint(2, 25)),
    )
    sign = {"USD": "$", "EUR": "€", "GBP": "£"}[record.currency]
    net = record.total / Decimal("1.2")
    return record, [
        f"Invoice {record.number} from {record.vendor}",
        f"Bill to: {draw.company()}",
        f"Issued {draw.spelled(issued)}, payable by {draw.spelled(due)}",
        "Goods: " + ", ".join(f"{draw.randint(2, 40)} x {item}" for item in record.items),
        f"Before tax {sign}{net:,.2f}. Total due: {sign}{record.total:,.2f}",
        record.purchase_order and f"Your purchase order: {record.purchase_order}",
        record.discount_percent and f"A discount of {record.discount_percent}% has been applied",
    ]


def _inspection(draw: _Draw) -> Written:
    record = Inspection(
        technician_id=draw.maybe(draw.code("T")),
        machine=draw.code("SN"),
        day=draw.days()[0],
        temperature=Decimal(draw.randint(400, 990)) / 10,
        verdict=draw.choice(["pass", "fail", "recheck"]),
        faults=draw.some(_FAULTS),
        hours=draw.maybe(draw.randint(1100, 29000)),
    )
    verdict = {"pass": "It PASSED", "fail": "It FAILED", "recheck": "Needs a recheck"}
    return record, [
        f"Looked at the pump in hall {draw.randint(1, 9)} (s/n {record.machine})",
        f"Visit of {draw.spelled(record.day)}",
        f"inlet {draw.randint(100, 390) / 10} C / outlet {record.temperature} C",
        f"Found: {'; '.join(record.faults)}",
        verdict[record.verdict],
        record.technician_id and f"tech {record.technician_id}",
        record.hours and f"The meter shows {record.hours:,} h",
    ]


def _booking(draw: _Draw) -> Written:
    arrival, departure = draw.days()
    record = Booking(
        voucher=draw.maybe(draw.code("SUN")),
        city=draw.choice(_CITIES),
        arrival=arrival,
        guests=draw.randint(2, 5),
        price=draw.money(6000),
        room=draw.choice(["single", "double", "suite"]),
        extras=draw.some(_EXTRAS),
        floor=draw.maybe(draw.randint(2, 19)),
    )
    return record, [
        f"Your {record.room.title()} room at our {record.city} hotel is confirmed!",
        f"Check-out {draw.spelled(departure)} (check-in {draw.spelled(arrival)})",
        f"Party: {draw.randint(1, 3)} child(ren), {record.guests} adults",
        f"Deposit paid: ${record.price / 5:,.2f}, of ${record.price:,.2f} in all",
        f"You added {' + '.join(record.extras)}",
        record.voucher and f"Code {record.voucher} accepted",
        record.floor and f"We have put you on floor {record.floor}",
    ]


def _vacancy(draw: _Draw) -> Written:
    posted, deadline = draw.days()
    location, office = draw.sample(_CITIES, 2)
    record = Vacancy(
        company=f"{office} {draw.choice(_TRADES)}",
        reference=draw.maybe(draw.code("JOB")),
        location=location,
        contract=draw.choice(["permanent", "temporary", "internship"]),
        pay=draw.money(7000),
        deadline=deadline,
        skills=draw.some(_SKILLS),
        years=draw.maybe(draw.randint(2, 9)),
    )
    return record, [
        f"{record.company} is hiring! You would be based in {location}",
        f"Type of role: {record.contract.upper()}",
        f"€{record.pay:,.2f} a month, and a signing bonus of €{draw.randint(2, 9)}00",
        f"Posted {draw.spelled(posted)}. Apply before the end of {draw.spelled(deadline)}",
        f"Must know: {' / '.join(record.skills)}",
        record.reference and f"Quote ref. {record.reference}",
        record.years and f"{record.years}+ yrs in a similar job",
    ]


def _comparable(value: Any) -> Any:
    if isinstance(value, list):
        return sorted(map(_comparable, value))
    return value.strip().lower() if isinstance(value, str) else value


class Record(NamedTuple):
    id: str
    text: str
    known: BaseModel

    @property
    def kind(self) -> type[BaseModel]:
        return type(self.known)

    @property
    def request(self) -> str:
        return f"Extract the {self.kind.__name__.lower()} from this text.\n\n{self.text}"

    def is_valid(self, extracted: Any) -> bool:
        with suppress(ValidationError):
            return bool(self.kind.model_validate(extracted))
        return False

    def right_fields(self, extracted: Any) -> int:
        """Each counts by itself, even where another makes the record invalid."""
        right = 0
        for name, field in self.kind.model_fields.items() if isinstance(extracted, dict) else ():
            with suppress(ValidationError):
                value = TypeAdapter(field.annotation).validate_python(extracted.get(name))
                right += _comparable(value) == _comparable(getattr(self.known, name))
        return right


def records(count: int, *, tuning: bool) -> list[Record]:
    """Tuning sees other values, and only two of the four kinds."""
    kinds: list[Callable[[_Draw], Written]] = [_invoice, _inspection]
    kinds += [] if tuning else [_booking, _vacancy]
    made = []
    for at in range(count):
        draw = _Draw(f"{tuning} {at}")
        known, lines = kinds[at % len(kinds)](draw)
        first, *others = filter(None, [*lines, draw.choice(_NOISE)])
        draw.shuffle(others)
        text = draw.choice(["\n", ". ", " | "]).join([first, *others])
        made.append(Record(f"record {at}", text, known))
    return made
