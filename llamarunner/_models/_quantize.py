"""Rewrites a GGUF with smaller weights, using the engine's quantizer."""

import os
from pathlib import Path

from .._errors import ModelError, refusal
from .._host.files import writing
from ._gguf_files import complete_shards, shard_names
from ._names import path_text
from ._output import check_destination, refuse_overwriting, reporting_os_errors

_MOST_THREADS = 1024


def quantize(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    type: str,
    *,
    allow_requantize: bool = False,
    threads: int | None = None,
) -> Path:
    """Writes the GGUF at `source` to `destination` with weights of `type`, such as "Q4_K_M".

    Blocks until done and returns the destination, which is replaced only on success. A split
    source becomes one file. `allow_requantize` accepts a source that is already quantized, at
    some cost in quality. `threads` defaults to the physical cores available.

    Raises:
        OptionError: an argument is invalid, or `destination` is the source.
        ModelError: the source cannot be read or quantized, or the result cannot be written.
    """
    type_name = check_type(type, "type")
    if not isinstance(allow_requantize, bool):
        raise refusal("allow_requantize", f"expected True or False, got {allow_requantize!r}")
    if threads is not None and not _is_thread_count(threads):
        raise refusal("threads", f"expected an integer in 1..{_MOST_THREADS}, got {threads!r}")
    path = Path(path_text(source, "source")).absolute()
    output = check_destination(destination)
    with reporting_os_errors(f"quantize {path}"):
        if path.is_dir():
            raise ModelError(f"{path} is a folder, not a GGUF file; convert it instead")
        if not path.is_file():
            raise ModelError(f"no such file: {path}")
        path = complete_shards(path)
        refuse_overwriting(output, map(path.with_name, shard_names(path.name)))
        with writing(output) as draft:
            run_quantizer(path, draft, type_name, threads, allow_requantize)
    return output


def check_type(name: object, role: str) -> str:
    """The engine's spelling of a quantization type. `role` names the argument in errors."""
    from .. import _native

    known = _native.quantization_types()
    if not isinstance(name, str) or name.upper() not in known:
        raise refusal(role, f"unknown type {name!r}; choose from {', '.join(known)}")
    return name.upper()


def run_quantizer(
    source: Path,
    destination: Path,
    type_name: str,
    threads: int | None = None,
    allow_requantize: bool = False,
) -> None:
    from .. import _native
    from .._host.cpus import default_thread_count

    _native.quantize(
        os.fsencode(source),
        os.fsencode(destination),
        type_name,
        threads or default_thread_count(),
        allow_requantize,
    )


def _is_thread_count(value: object) -> bool:
    return type(value) is int and 1 <= value <= _MOST_THREADS
