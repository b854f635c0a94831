"""Lists the public names outside Python: flags, routes, fields and the protocol's members."""

import json
from importlib.resources import files

from llamarunner import _cli
from llamarunner._fields.server import FIELD_NAMES
from llamarunner._jsonl import answers
from llamarunner.server._app import ROUTES


def command_line():
    for name, command in _cli.command_group().commands.items():
        yield name
        for place, parameter in enumerate(command.params):
            if not parameter.opts[0].startswith("-"):
                yield f"{name} argument {place}"
                continue
            value = "" if parameter.is_flag else " VALUE"
            yield from (f"{name} {flag}{value}" for flag in parameter.opts)


def routes():
    return (f"{route.method} {path}" for route in ROUTES for path in route.paths.split())


def request_fields():
    return FIELD_NAMES


def _members(prefix, schema):
    for name, member in schema.get("properties", {}).items():
        if member is not False:
            yield f"{prefix}.{name}"
            yield from _members(f"{prefix}.{name}", member)


def protocol():
    yield from (f"method {spelling}" for spelling in answers.METHOD_NAMES)
    # Options and results have the members of `llamarunner.types`, from the same definition.
    definitions = json.loads((files("llamarunner") / "protocol.schema.json").read_bytes())["$defs"]
    for name, schema in definitions.items():
        yield from _members(name, schema)


SURFACES = {
    "command-line": command_line,
    "route": routes,
    "request-field": request_fields,
    "protocol": protocol,
}
