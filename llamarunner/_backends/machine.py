"""Facts about this machine that need no model."""

import msgspec

from .. import _native
from ..types import LlamaMachineInfo


def machine_info() -> LlamaMachineInfo:
    """The engine's build, and every device that it can use. It blocks while GPU drivers start."""
    return msgspec.json.decode(_native.machine_info(), type=LlamaMachineInfo)
