"""docs/stability.md promises these names for ever."""

import pytest

from .public_names import MODULES, pinned_names, public_names


@pytest.mark.parametrize("module", MODULES)
def test_names_are_kept_and_new_ones_are_deliberate(module):
    pytest.importorskip(module, exc_type=ModuleNotFoundError)  # an integration needs its extra
    pinned = {line for line in pinned_names() if line.split()[0] == module}
    current = public_names(module)
    assert sorted(pinned - current) == [], "users' programs rely on these"
    assert sorted(current - pinned) == [], "to promise these, run -m tests.project.public_names"
