"""A program that reads a schema and an answer, and writes the first fault, or null.

It imports almost nothing of llamarunner, so that it starts quickly.
"""

import json
import sys
from typing import Any

from ..._host.own_process import limit

_MOST_REPAIRS = 100


def _validator(schema: Any) -> Any:
    """Keywords that are malformed mean nothing, so they go. None if that is not enough."""
    import jsonschema_rs

    for _ in range(_MOST_REPAIRS):
        try:
            # With this retriever nothing is fetched, and another document allows any value.
            return jsonschema_rs.validator_for(
                schema, validate_formats=False, retriever=lambda address: {}
            )
        except jsonschema_rs.ValidationError as error:
            try:
                *steps, last = error.instance_path
                holder = schema
                for step in steps:
                    holder = holder[step if isinstance(holder, list) else str(step)]
                del holder[last if isinstance(holder, list) else str(last)]
            except (ValueError, LookupError, TypeError):
                break
        except jsonschema_rs.ReferencingError:
            break
    return None


def _cause(error: Any) -> Any:
    """Of a union's branches, the one that the value came closest to."""
    if not (branches := [each for each in getattr(error.kind, "context", ()) if each]):
        return error

    def distance(errors: list[Any]) -> tuple[bool, int]:
        is_other_kind = any(each.schema_path[-1:] in (["type"], ["const"]) for each in errors)
        return is_other_kind, len(errors)

    return _cause(min(branches, key=distance)[0]) if all(error.kind.context) else error


def _first_fault(schema: Any, answer: str) -> dict[str, Any] | None:
    value, _ = json.JSONDecoder().raw_decode(answer.lstrip())  # an end token's text may follow
    validator = _validator(schema)
    if not (error := validator and next(iter(validator.iter_errors(value)), None)):
        return None
    cause = _cause(error)
    return {
        "keyword": cause.schema_path,
        "value": cause.instance_path,
        "reason": cause.message[:300],
    }


def main(memory_bytes: str, cpu_seconds: str) -> None:
    limit(int(memory_bytes), int(cpu_seconds))
    schema, answer = json.load(sys.stdin.buffer)
    json.dump(_first_fault(schema, answer), sys.stdout)
