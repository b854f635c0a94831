import pytest

from .scripted import Stage


@pytest.fixture
def stage(start, tmp_path):
    return Stage(start, tmp_path)


@pytest.fixture(autouse=True)
def nothing_is_printed(capfd):
    yield
    assert tuple(capfd.readouterr()) == ("", "")
