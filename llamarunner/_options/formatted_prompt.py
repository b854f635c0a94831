"""The string that `formatChat` returns, and how it keeps users' marker text as text."""

from collections.abc import Mapping
from typing import Any


class FormattedPrompt(str):
    """Any edit gives a plain `str`, whose markers are all read as control tokens."""

    literal_spans: list[int]


def add_literal_spans(params: Mapping[str, Any], canonical: dict[str, Any]) -> None:
    prompt, text = params.get("prompt"), params.get("text")
    if isinstance(prompt, FormattedPrompt):
        canonical.setdefault("tokenizationOptions", {})["literalSpans"] = prompt.literal_spans
    if isinstance(text, FormattedPrompt):
        canonical["literalSpans"] = text.literal_spans
