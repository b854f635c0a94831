"""A client sends only pydantic's own schema, and then validates the answer with the type."""

import json
import re
from decimal import Decimal

import pydantic
import pytest

from tests.asking.kinds import having
from tests.asking.test_types import check_draws, compiled_answer, holder
from tests.chat.scripted import Stage
from tests.chat.test_admission import admits
from tests.server.process import HELLO
from tests.support.tiny_models import FIRST_BYTE


@pytest.mark.parametrize(
    "kind",
    [
        *(having(Decimal, ge=0), having(Decimal | None, gt=1, lt=2), re.Pattern),
        *(pydantic.HttpUrl, pydantic.AnyUrl, pydantic.EmailStr, pydantic.ByteSize),
        *(pydantic.Base64Bytes, pydantic.Base64Str, pydantic.Base64UrlStr),
    ],
)
def test_what_pydantics_schema_allows_its_type_reads(kind):
    cls, read = holder(kind)
    check_draws(compiled_answer(cls.model_json_schema()), read, 100)


@pytest.mark.parametrize("kind", [Decimal, Decimal | None, list[Decimal]])
def test_the_openai_client_gets_a_decimal_from_a_model_that_wants_a_currency(client, kind):
    liked = {'"': 40, "$": 60, "]": 30, "}": 25} | dict.fromkeys("123", 20)
    bias = {FIRST_BYTE + ord(each): weight for each, weight in liked.items()}
    reply = client.chat.completions.parse(
        model="tiny", messages=HELLO, response_format=holder(kind)[0], logit_bias=bias, seed=1
    )
    assert re.search(r'"-?\d', reply.choices[0].message.content)
    assert "Decimal" in repr(reply.choices[0].message.parsed)


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        (
            holder(float | str)[0].model_json_schema(),
            ["3802.94", "N/A", "about 5 kg", "нет"],
            ["$5", "3,802.94", "USD 5", "US$5", "5 kg", ""],
        ),
        (holder(str | float)[0].model_json_schema(), ["$5"], []),
        (holder(float | str)[0], ["$5"], []),
        ({"properties": {"x": {"anyOf": [{"type": "number"}, {"type": "string"}]}}}, ["$5"], []),
    ],
    ids=["as a decimal", "string first", "the class", "not pydantic's"],
)
async def test_a_real_union_of_a_number_and_a_string(start, tmp_path, schema, valid, invalid):
    stage = Stage(start, tmp_path)
    for each in valid + invalid:
        written = json.dumps({"x": each}, ensure_ascii=False)
        assert await admits(stage, schema, written) == (each in valid), each
