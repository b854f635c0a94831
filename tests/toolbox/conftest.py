import pytest

_KINDS = "tiny sliding gemma4-small-cache experts-small-cache recurrent hybrid lfm2_window-small"


@pytest.fixture(params=_KINDS.split())
def start_kind(request, start):
    """`start` for each way that a model remembers."""
    model = request.getfixturevalue(request.param.partition("-")[0])

    def start_kind(**context):
        # A small batch keeps the sliding cache small too, so that its cells are recycled.
        small = {"swaFull": False, "nUbatch": 16} if "small" in request.param else {}
        return start(model, **small | context)

    return start_kind
