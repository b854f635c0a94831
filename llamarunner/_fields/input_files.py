"""Reads the files that hold prompts, samplers and messages. `-` is standard input."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .._errors import OptionError, reworded
from .._host.descriptors import open_shared
from .._options import tables, validate
from .._options.rules import Dictionary, Key, List, Rule
from .._options.stacks import STACK, checked_stack
from .decoding import (
    decode_text,
    parse_json,
    parse_json_values,
    parse_toml,
    parse_yaml,
    without_blank_ends,
)

MAX_FILE_BYTES = 64 * 2**20

_STARTS_AS_JSON = re.compile(r"\s*(\{|\[\s*[{\]\"])")


def _name(path: str) -> str:
    return "stdin" if path == "-" else path


def read_text(path: str) -> str:
    if path == "-":
        data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b""
    else:
        with open(os.path.expanduser(path), "rb", opener=open_shared) as file:
            data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise OptionError(f"{_name(path)} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return decode_text(data, _name(path))


def read_prose(path: str) -> str:
    text = without_blank_ends(read_text(path))
    if not text:
        raise OptionError(f"{_name(path)} is empty")
    return text


def read_json(path: str) -> Any:
    return parse_json(read_text(path), _name(path))


@contextmanager
def blaming(path: str) -> Iterator[None]:
    try:
        yield
    except OptionError as error:
        raise reworded(error, f"{_name(path)}: {error}") from None


def _checked_list(document: object, key: str, rule: Rule, path: str) -> list[dict[str, Any]]:
    """The list that the document is, or that it holds as its only key."""
    table = document if isinstance(document, dict) else {key: document}
    with blaming(path):
        checked = Dictionary(Key(key, rule, required=True)).check(table, "")
    return list(checked[key])


def _parser_for(path: str, text: str) -> Callable[[str, str], Any]:
    if path.lower().endswith((".yaml", ".yml")):
        return parse_yaml
    return (
        parse_json if path.lower().endswith(".json") or _STARTS_AS_JSON.match(text) else parse_toml
    )


def parse_samplers(text: str, path: str) -> list[dict[str, Any]]:
    """The path's ending may tell the format."""
    stack = _checked_list(_parser_for(path, text)(text, _name(path)), "samplers", STACK, path)
    with blaming(path):
        return checked_stack(stack)


def read_samplers(path: str) -> list[dict[str, Any]]:
    return parse_samplers(read_text(path), path)


def read_messages(path: str) -> list[dict[str, Any]]:
    values = parse_json_values(read_text(path), _name(path))
    is_lines = len(values) > 1 or (isinstance(values[0], dict) and "role" in values[0])
    rule = List(tables.LlamaChatMessage, 0, sys.maxsize)
    messages = _checked_list(values if is_lines else values[0], "messages", rule, path)
    if messages:
        with blaming(path):
            validate("createChatStream", {"messages": messages})
    return messages
