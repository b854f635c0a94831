"""The schema and the reader of a type that is given as `output`."""

from typing import Any

from .._options import python_types
from .._options.private_keys import READ_BY_CALLER
from .._options.python_types import Codec


def codec_for(kind: Any) -> Codec:
    """Slow the first time, so call it on a thread. Raises `TypeError`."""
    schema, read = python_types.codec_for(kind, as_written=True)
    return Codec(schema | {READ_BY_CALLER: True}, read)
