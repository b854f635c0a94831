"""Seeded damage ends in an answer or a ModelError, without the sandbox."""

import re
from collections import Counter

import pytest

from tests.damage.trials import ADDITIONS, MODELS, outcomes

ALLOWED = {"answer", "invalid-model"}


def is_another_projector(name, reason):
    """With other sizes, a sound projector may make too many tokens of a picture, or none."""
    is_projector = name in ADDITIONS and ADDITIONS[name].method == "loadProjector"
    return is_projector and bool(
        re.search("do not fit in the context|in one step|too small", reason)
    )


def assert_contained(names, folder, count):
    found = [*outcomes(names, folder, count)]
    faults = [
        (name, seed, code, reason)
        for name, seed, code, reason in found
        if code not in ALLOWED and not is_another_projector(name, reason)
    ]
    tally = Counter(code for _, _, code, _ in found)
    print(dict(tally))
    assert faults == []
    assert min(tally[code] for code in ALLOWED) > len(found) / 10


def test_some_of_every_kind(tmp_path):
    assert_contained([*MODELS, *ADDITIONS], tmp_path, 15)


@pytest.mark.heavy
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("name", [*MODELS, *ADDITIONS])
def test_many(name, tmp_path):
    assert_contained([name], tmp_path, 10_000 if name in MODELS else 2_000)
