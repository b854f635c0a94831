"""Types of the standard library, pydantic and msgspec, as users write them."""

import collections
import dataclasses
import enum
import ipaddress
import pathlib
import re
import uuid
import zoneinfo
from collections.abc import Hashable, Mapping, Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import pydantic
from msgspec import Meta
from pydantic import AfterValidator, AliasChoices, AliasPath, BaseModel, ConfigDict, Field
from typing_extensions import TypedDict


def having(kind, **constraints):
    return Annotated[kind, Field(**constraints)]


class Size(enum.IntEnum):
    SMALL = 1
    LARGE = 2


class Tone(enum.Enum):
    WARM = "warm"
    COLD = "cold"


class Odd(enum.Enum):
    PAIR = (1, 2)
    HALF = 0.5
    WHOLE = 2.0
    NOTHING = None


class Half(enum.Enum):
    HALF = 0.5


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Line(NamedTuple):
    price: Decimal
    day: date = date(2020, 1, 1)


class Entry(TypedDict, total=False):
    price: Decimal
    at: time


class Card(BaseModel):
    kind: Literal["card"] = "card"
    total: Decimal


class Gift(BaseModel):
    kind: Literal["gift"] = "gift"
    total: str


class Point(BaseModel, frozen=True):
    x: Annotated[Decimal, Field(ge=0, le=2, decimal_places=0)]
    is_seen: bool = False


class Link(BaseModel, frozen=True):
    next: "Link | None"


class Aliased(BaseModel):
    plain: int = Field(alias="Plain")
    chosen: int = Field(validation_alias=AliasChoices("one", "two"))
    first: Decimal = Field(validation_alias=AliasPath("inner", "a"))
    second: date = Field(validation_alias=AliasPath("inner", "b", 1))


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, str_strip_whitespace=True, val_json_bytes="base64")
    price: Decimal | None
    when: datetime
    span: timedelta
    share: float
    counts: dict[int, Size]
    name: str = Field(min_length=1, max_length=2)
    data: bytes = Field(min_length=2, max_length=4)


@dataclasses.dataclass
class Derived:
    price: Decimal
    tone: Literal[Tone.WARM] = Tone.WARM
    twice: int = dataclasses.field(init=False, default=0)


NOON = datetime(2024, 2, 28, 12, 30, 15)
OSLO = timezone(timedelta(hours=1))

# Either library reads these.
STANDARD = [
    *(bool, int, float, str, bytes, Decimal, date, time, datetime, timedelta, uuid.UUID),
    *(Size, Tone, Access, Line, Entry, Literal[1, "a", None], Decimal | None, list[Decimal]),
    *(set[float], frozenset[date], set[Any], tuple[Decimal, time], tuple[datetime, ...]),
    *(dict[key, bool] for key in (int, float, Size, Tone, uuid.UUID, date, datetime, Decimal)),
    *(Sequence[timedelta], Mapping[str, Decimal]),
]
PYDANTICS = [
    *(Fraction, complex, pathlib.Path, pathlib.PurePosixPath, re.Pattern, zoneinfo.ZoneInfo),
    *(collections.deque[Decimal], collections.Counter[int], collections.OrderedDict[int, int]),
    *(collections.defaultdict[int, list[int]], dict[bool, int], dict[int | date, int]),
    *(dict[having(int, ge=-3, lt=40), int], dict[having(str, pattern="^a.$"), Decimal]),
    *(Odd, Aliased, Strict, Derived, Decimal | str, Decimal | int),
    *(date | datetime | time | timedelta | Decimal, having(set[date], min_length=2)),
    having(Card | Gift, discriminator="kind"),
    *(
        getattr(ipaddress, f"IPv{version}{name}")
        for version in (4, 6)
        for name in ("Address", "Network", "Interface")
    ),
    *(
        getattr(pydantic, name)
        for name in """AwareDatetime NaiveDatetime PastDatetime FutureDatetime PastDate FutureDate
        UUID1 UUID4 IPvAnyAddress IPvAnyNetwork IPvAnyInterface Base64Bytes Base64Str
        Base64UrlBytes Base64UrlStr AnyUrl AnyHttpUrl HttpUrl FileUrl FtpUrl WebsocketUrl
        PostgresDsn RedisDsn MongoDsn EmailStr NameEmail ByteSize SecretStr SecretBytes JsonValue
        StrictInt StrictFloat StrictBytes FiniteFloat PositiveFloat NegativeInt""".split()  # noqa: SIM905
    ),
    *(
        having(Decimal, **constraints)
        for constraints in (
            {"max_digits": 4},
            {"decimal_places": 1},
            {"decimal_places": 0},
            {"max_digits": 7, "decimal_places": 2, "ge": 0},
            {"max_digits": 2, "decimal_places": 2},
            {"max_digits": 38, "decimal_places": 18},
            {"gt": Decimal("0.1"), "lt": Decimal("0.3")},
            {"le": Decimal("-1234567890123456789.123")},
            {"multiple_of": Decimal("0.05")},
            {"multiple_of": 3, "gt": 1000, "max_digits": 5},
        )
    ),
    having(Decimal | None, max_digits=3, gt=0),
    Annotated[Decimal, AfterValidator(abs), Field(max_digits=3, ge=0)],
    Annotated[int, AfterValidator(abs), Field(gt=3, lt=9)],
    having(Fraction, ge=Fraction(1, 3), lt=1),
    having(int, gt=10**30),
    having(int, ge=-(10**400), le=10**400),
    having(float, gt=1e100),
    having(float, le=float("inf"), multiple_of=0.25),
    having(date, gt=NOON.date(), le=date(2024, 3, 2)),
    having(time, ge=time(9), lt=time(17, 30)),
    having(time, gt=time(9, tzinfo=OSLO)),
    having(datetime, gt=NOON, le=NOON + timedelta(days=2)),
    having(datetime, ge=NOON.replace(tzinfo=OSLO), lt=datetime(2024, 3, 3, tzinfo=timezone.utc)),
    having(timedelta, gt=timedelta(0)),
    having(timedelta, ge=timedelta(minutes=-90), lt=timedelta(days=8, seconds=70)),
    having(bytes, min_length=1, max_length=3),
    pydantic.constr(strip_whitespace=True, min_length=2, max_length=3),
    pydantic.constr(to_lower=True, pattern=r"^\b[A-Z]\B\w$"),
    having(set[having(float, ge=0, le=1, multiple_of=0.5)], min_length=2),
    having(set[having(Decimal, ge=0, le=3, decimal_places=0)], min_length=2),
    having(set[having(int, ge=0, le=3) | bool], min_length=2),
    having(pydantic.Base64Bytes, min_length=2, max_length=4),
    having(datetime, gt=NOON.date()),
    having(str, pattern=re.compile("^ab$", re.IGNORECASE)),
    Hashable,
    pydantic.KafkaDsn,
    having(frozenset[uuid.UUID], min_length=2),
    having(dict[having(Decimal, ge=0, le=3, decimal_places=0), int], min_length=2),
    having(set[Point], min_length=3),
    having(set[tuple[Point, Tone]], min_length=3),
    having(set[pydantic.constr(strip_whitespace=True, max_length=1)], min_length=3),
    dict[Literal["a", True] | Size | None, Size],
    having(pydantic.ByteSize, ge=1001, le=1130),
    having(pydantic.ByteSize, gt=0, lt=10**18),
    having(pydantic.ByteSize, ge=2**40),
    having(pydantic.ByteSize, multiple_of=512),
    having(pydantic.AnyUrl, max_length=14),
    having(pydantic.HttpUrl, min_length=18, max_length=24),
    having(pydantic.AnyUrl, min_length=12),
    Annotated[pydantic.AnyUrl, pydantic.UrlConstraints(default_port=99), Field(max_length=20)],
    having(pydantic.RedisDsn, max_length=30),
    having(float, multiple_of=0.1, ge=-1e6, le=1e6),
    having(float, multiple_of=2.5),
]
# Pydantic reads these only once we have converted them.
CONVERTED = [
    *(pydantic.Json, pydantic.Json[list[int]], pydantic.Json[Card] | None, pydantic.Json[str]),
    *(dict[str, pydantic.Json[Line]], pydantic.Json[pydantic.Json[Decimal]] | bool),
    *(having(float, multiple_of=step) for step in (0.1, 0.01, 0.3, 1e-6)),
    list[having(float, multiple_of=0.05, gt=0) | None],
]


class Paid(msgspec.Struct, tag=True, rename="camel"):
    paid_at: datetime | None
    total: Decimal


class Owed(msgspec.Struct, tag=True):
    total: str


class Row(msgspec.Struct, tag=True, array_like=True):
    at: time
    data: bytearray


MSGSPECS = [
    Paid | Owed,
    Paid | Owed | None | list[datetime] | Decimal,
    Row,
    *(Annotated[kind, Meta(tz=tz)] for kind in (datetime, time) for tz in (True, False)),
    Annotated[bytes, Meta(min_length=2, max_length=4)],
    Annotated[float, Meta(gt=0, multiple_of=0.5)],
    Annotated[float, Meta(multiple_of=3)],
    dict[Annotated[int, Meta(ge=0, le=5)], int],
    dict[Literal[1, 2], int],
]
