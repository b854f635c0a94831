"""`ask`, `chat`, `choose` and `ask_each`. They reach the model only through `Runner`."""

from .chat import Chat
from .keywords import AskOptions, ChooseOptions
from .methods import Asking
from .pending import PendingReply
from .reply import Reply
from .splitting import Span
from .tools import ToolCall

__all__ = [
    "AskOptions",
    "Asking",
    "Chat",
    "ChooseOptions",
    "PendingReply",
    "Reply",
    "Span",
    "ToolCall",
]
