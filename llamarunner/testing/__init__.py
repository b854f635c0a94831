"""For testing an app with no model. docs/testing.md is the guide."""

from ._runner import FakeRunner
from ._script import Asked, FakeCall, FakeReply

__all__ = ["Asked", "FakeCall", "FakeReply", "FakeRunner"]
