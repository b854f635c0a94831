"""Lists the names that the docs show. Running it writes them to public_names.txt."""

import importlib
import inspect
import re
import typing
from pathlib import Path

from typing_extensions import is_typeddict

from .surfaces import SURFACES

PINNED = Path(__file__).with_suffix(".txt")
_ROOT = Path(__file__).parents[2]
# Their constructors are not public.
_MADE_BY_US = ("Stream", "Chat", "Reply", "ToolCall")
# `sync` is kept in step with the async classes by a test of its own.
_SUBMODULES = ("server", "testing", "types", "integrations.kani", "integrations.ray")
MODULES = ("llamarunner", *(f"llamarunner.{name}" for name in _SUBMODULES))
_OF_LLAMA_SERVER = ("command-line serve ", "route ", "request-field ")
_WORD = r"-{0,2}[A-Za-z][\w-]*"


def _parameters(name, function):
    """A line for each, with all that a caller can rely on: its place, and that it has a default."""
    parameters = inspect.signature(function).parameters.values()
    for place, one in enumerate(one for one in parameters if one.name not in ("self", "cls")):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            continue
        position = "" if one.kind is one.KEYWORD_ONLY else f"{place}: "
        yield f"{name}({position}{one.name}{'' if one.default is one.empty else '=...'})"


def _is_ours(value):
    return getattr(value, "__module__", "").startswith("llamarunner")


def _members(name, cls):
    if is_typeddict(cls):
        yield from (f"{name}[{key}]" for key in cls.__annotations__)
        return
    for base in cls.__mro__[1:]:
        if issubclass(cls, Exception) and base not in (object, BaseException, Exception):
            yield f"{name} is a {base.__name__}"
    if issubclass(cls, Exception):
        yield f"{name}.code == {cls.code}"
    for owner in filter(_is_ours, cls.__mro__):
        for member in vars(owner):
            # Every result has the methods of a mapping.
            if not member.startswith("_") and owner.__name__ != "Record":
                yield from _names(f"{name}.{member}", getattr(cls, member))
    if name.endswith(_MADE_BY_US):
        attributes = vars(cls).get("__annotations__", ())
        yield from (f"{name}.{each}" for each in attributes if not each.startswith("_"))
    elif inspect.isfunction(cls.__init__) and _is_ours(cls.__init__):
        yield from _parameters(name, cls.__init__)


def _names(name, value):
    yield name
    if inspect.isclass(value):
        yield from _members(name, value)
    elif inspect.isfunction(value) or inspect.ismethod(value):
        yield from _parameters(name, value)
    elif typing.get_origin(value) is typing.Literal:
        yield from (f"{name} may be {choice}" for choice in typing.get_args(value))


def public_names(module_name):
    module = importlib.import_module(module_name)
    return {
        f"{module_name} {line}"
        for name in module.__all__
        for line in _names(name, getattr(module, name))
    }


def surface_names(surface):
    return {f"{surface} {line}" for line in SURFACES[surface]()}


def pinned_names():
    return set(PINNED.read_text().splitlines())


def promised_names():
    """Those whose last word is in the user docs, and all that llama-server's users may rely on."""
    pages = [_ROOT / "README.md", *_ROOT.glob("docs/*.md"), *_ROOT.glob("examples/*.py")]
    text = "".join(page.read_text() for page in pages if page.name != "architecture.md")
    shown = {*re.findall(_WORD, text), *re.findall(r"\w+", text)}
    names = set().union(*map(public_names, MODULES), *map(surface_names, SURFACES))
    return {
        line
        for line in names
        if line.startswith(_OF_LLAMA_SERVER)
        or re.findall(_WORD, line.removesuffix(" VALUE"))[-1] in shown
    }


if __name__ == "__main__":
    PINNED.write_text("\n".join(sorted(promised_names())) + "\n")
