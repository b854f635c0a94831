"""The one gate that every call's options pass, whatever transport they came by."""

from typing import Any, Literal

from .combinations import CHECKS
from .tables import METHODS

__all__ = ["METHODS", "Sandbox", "validate"]

Sandbox = bool | Literal["process"]


def validate(method: str, params: object) -> dict[str, Any]:
    """The parameters in canonical form, without defaults. Raises `OptionError`."""
    canonical: dict[str, Any] = METHODS[method].params.check(params, "")
    for check in CHECKS.get(method, ()):
        check(canonical)
    return canonical
