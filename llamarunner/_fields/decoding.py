"""Reads text, JSON, TOML and YAML as people's editors and shells save them."""

import io
import json
import re
import sys
from collections.abc import Callable, Iterator
from typing import IO, Any

from .._errors import OptionError
from .._loop.preparation import spend

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_LINE_CHARACTERS = 64 * 2**20

_TRAILING_COMMA = re.compile(r",\s*(?=[\]}])")
_SPACE = re.compile(r"\s*")
_MOST_YAML_CHARACTERS = 2**20  # its parser is slow


def encoding_of(opening: bytes | bytearray) -> str:
    """UTF-8, UTF-16 or UTF-32, as the first four bytes tell. It skips a byte order mark."""
    return json.detect_encoding(opening[:4])


def text_lines(file: IO[bytes], name: str) -> Iterator[str]:
    """Its lines from the start, with line feeds for any line ending. `name` is for errors."""
    file.seek(0)
    encoding = encoding_of(file.read(4))
    file.seek(0)
    # Bad bytes become lone surrogates, which `encode` then finds on their own line.
    errors = "surrogateescape" if encoding.startswith("utf-8") else "surrogatepass"
    text, number = io.TextIOWrapper(file, encoding, errors), 1
    try:
        while line := text.readline(MAX_LINE_CHARACTERS + 1):
            line.encode()
            if "\0" in line:
                raise OptionError(f"{name}, line {number}: has a NUL character, so it is not text")
            if len(line) > MAX_LINE_CHARACTERS:
                raise OptionError(f"{name}, line {number} is longer than the limit of 64 MiB")
            yield line.lstrip("\ufeff")  # files that were joined each bring a byte order mark
            number += 1
    except UnicodeError:
        reason = f"not valid {encoding.removesuffix('-sig').upper()}"
        advice = "save the file as UTF-8 text, such as a spreadsheet's CSV UTF-8"
        raise OptionError(f"{name}, line {number}: {reason}; {advice}") from None
    finally:
        if not file.closed:
            text.detach()


def decode_text(data: bytes, name: str) -> str:
    return "".join(text_lines(io.BytesIO(data), name))


def without_blank_ends(text: str) -> str:
    """Drops blank lines at both ends and the last line feed, but no space within a line."""
    lines = text.split("\n")
    filled = [index for index, line in enumerate(lines) if line.strip()]
    return "\n".join(lines[filled[0] : filled[-1] + 1]) if filled else ""


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """For `json`'s `object_pairs_hook`. Raises `ValueError`."""
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f"the key {key[:100]!r} is given twice in one object")
        result[key] = value
    return result


def metered_loads(text: str, make_object: Callable[[list[tuple[str, Any]]], Any] = dict) -> Any:
    """`json.loads` for a long text. It reports its work, and so lets go of the GIL now and then."""

    def counted(make: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def hook(given: Any) -> Any:
            spend(1)
            return make(given)

        return hook

    return json.loads(
        text,
        object_pairs_hook=counted(make_object),
        parse_int=counted(int),
        parse_float=counted(float),
    )


def parse_json_line(line: str) -> Any:
    """Raises `ValueError`. Unlike msgspec, it accepts lone surrogates and -Infinity."""
    try:
        spend(len(line) // 64)
        line.isascii() or line.encode()
        return metered_loads(line, _unique_keys)
    except UnicodeEncodeError as error:
        raise ValueError(f"column {error.start + 1} is not UTF-8") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"{error.msg.removesuffix(' at')} at column {error.colno}") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _number(text: str) -> float:
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if before.endswith(",") and rest.startswith(("]", "}")):
        return "a comma before a closing bracket"
    if rest.startswith(("//", "/*", "#")):
        return "it has no comments"
    found = repr(rest[:20].partition("\n")[0] or rest[0]) if rest else "the end"
    return f"{error.msg.removesuffix(' at')} at {found}"


def _syntax_error(name: str, error: json.JSONDecodeError) -> OptionError:
    # From Python 3.13 the error is at a trailing comma, and before that at the bracket after it.
    if comma := _TRAILING_COMMA.match(error.doc, error.pos):
        error = json.JSONDecodeError(error.msg, error.doc, comma.end())
    place = f"{name}, line {error.lineno}, column {error.colno}"
    return OptionError(f"{place}: not valid JSON: {_cause(error)}")


def parse_json_values(text: str, name: str) -> list[Any]:
    """Each JSON value of the text: one for a JSON file, and one a line for JSON lines."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_float=_number)
    values: list[Any] = []
    at = 0
    while (space := _SPACE.match(text, at)) and (at := space.end()) < len(text):
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise _syntax_error(name, error) from None
        except RecursionError:
            line = text.count("\n", 0, at) + 1
            raise OptionError(f"{name}, line {line}: the JSON is nested too deeply") from None
        except ValueError as error:
            raise OptionError(f"{name}: {error}") from None
        values.append(value)
    if not values:
        raise OptionError(f"{name} is empty")
    return values


def parse_json(text: str, name: str) -> Any:
    first, *rest = parse_json_values(text, name)
    if rest:
        raise OptionError(f"{name} holds {len(rest) + 1} JSON values, where one is expected")
    return first


def parse_toml(text: str, name: str) -> dict[str, Any]:
    try:
        table: dict[str, Any] = tomllib.loads(text)
    except ValueError as error:
        raise OptionError(f"{name}: not valid TOML: {error}") from None
    except RecursionError:
        raise OptionError(f"{name}: the TOML is nested too deeply") from None
    return table


def parse_yaml(text: str, name: str) -> Any:
    """YAML 1.2, in which `1e-3` is a number and `no` is a word."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    if len(text) > _MOST_YAML_CHARACTERS:
        raise OptionError(f"{name} is larger than the limit of 1 MiB for YAML; use JSON")
    try:
        document = YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{name}, line {mark.line + 1}" if mark else name
        raise OptionError(f"{place}: not valid YAML: {getattr(error, 'problem', error)}") from None
    except RecursionError:
        raise OptionError(f"{name}: the YAML is nested too deeply") from None
    if document is None:
        raise OptionError(f"{name} is empty")
    return document
