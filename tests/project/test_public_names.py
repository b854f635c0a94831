"""A program that follows the docs keeps working: see docs/stability.md."""

import pytest

from .public_names import MODULES, pinned_names, public_names, surface_names
from .surfaces import SURFACES


def assert_kept(owner, current):
    pinned = {line for line in pinned_names() if line.split()[0] == owner}
    assert pinned
    assert sorted(pinned - current) == [], "users' programs rely on these"


@pytest.mark.parametrize("module", MODULES)
def test_documented_names_are_kept(module):
    pytest.importorskip(module, exc_type=ModuleNotFoundError)  # an integration needs its extra
    assert_kept(module, public_names(module))


@pytest.mark.parametrize("surface", SURFACES)
def test_so_are_flags_routes_fields_and_the_protocols_members(surface):
    assert_kept(surface, surface_names(surface))
