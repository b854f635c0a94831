"""The benchmark of answers marks them as it should."""

import pytest

from benchmarks.answers.bfcl import makes_calls
from benchmarks.answers.questions import Outcome
from benchmarks.answers.records import records

OSLO = {"weather": {"city": ["Oslo", "Oslo, Norway"], "days": [1, ""]}}
BERN = {"weather": {"city": ["Bern"], "days": [3]}}


@pytest.mark.parametrize(
    ("arguments", "is_right"),
    [
        ([{"city": "Bern", "days": 3}, {"city": "oslo norway"}], True),
        ([{"city": "Bern", "days": 3.0}, {"city": "Oslo", "days": 1}], True),
        ([{"city": "Bern"}, {"city": "Oslo"}], False),
        ([{"city": "Bern", "days": "3"}, {"city": "Oslo"}], False),
        ([{"city": "Bern", "days": 3}, {"city": "Oslo", "days": True}], False),
        ([{"city": "Bern", "days": 3}, {"city": "Oslo", "unit": "C"}], False),
        ([{"city": "Oslo"}, {"city": "Oslo"}], False),
        ([{"city": "Oslo"}], False),
    ],
)
def test_calls_must_all_be_there_with_accepted_values(arguments, is_right):
    outcome = Outcome([("weather", each) for each in arguments], "")
    assert makes_calls([OSLO, BERN], outcome) == is_right


def test_each_field_counts_by_itself():
    [record] = records(1, tuning=False)
    known = record.known.model_dump(mode="json")
    assert (record.is_valid(known), record.right_fields(known)) == (True, len(known))
    spoiled = known | {"total": "$1", "vendor": "Nobody"}
    assert (record.is_valid(spoiled), record.right_fields(spoiled)) == (False, len(known) - 2)
    assert (record.is_valid("No."), record.right_fields("No.")) == (False, 0)
