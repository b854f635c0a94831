"""Runs one of llama.cpp's conversion scripts. It is a program, and imports nothing of ours.

    python _engine_driver.py REPORT METADATA SCRIPT ARGUMENT...

METADATA is a JSON file of keys to set in the GGUF. If the script fails, the reason is written to
REPORT.
"""

import importlib
import json
import logging
import os
import runpy
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn


def _end_with_parent() -> None:
    """The parent holds the other end of stdin, which closes however the parent ends."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def wait() -> None:
        os.read(pipe, 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _forbid_repository_code() -> None:
    """The scripts ask transformers to trust a repository's code, for some architectures."""

    def refuse(*arguments: object, **keywords: object) -> NoReturn:
        raise ValueError("it needs code from its own repository, which is never run")

    def distrusting(load: Any) -> Any:
        return lambda *given, **keywords: load(*given, **keywords | {"trust_remote_code": False})

    transformers: Any = importlib.import_module("transformers")
    loader: Any = importlib.import_module("transformers.dynamic_module_utils")
    loader.get_class_in_module = refuse
    for auto in (transformers.AutoConfig, transformers.AutoTokenizer):
        auto.from_pretrained = distrusting(auto.from_pretrained)


def set_metadata(writer: Any, metadata: dict[str, Any]) -> None:
    """Replaces what the `GGUFWriter` holds under these keys. Our own converter calls it too."""
    adders = {bool: "bool", int: "uint32", float: "float32", str: "string", list: "array"}
    for pattern, value in metadata.items():
        key = pattern.format(arch=writer.arch)
        writer.kv_data[0].pop(key, None)
        getattr(writer, f"add_{adders[type(value)]}")(key, value)


def _set_metadata_last(metadata: dict[str, Any]) -> None:
    writer: Any = importlib.import_module("gguf").GGUFWriter
    write_header = writer.write_header_to_file

    def with_metadata(self: Any, *arguments: Any, **keywords: Any) -> None:
        set_metadata(self, metadata)
        write_header(self, *arguments, **keywords)

    writer.write_header_to_file = with_metadata


class _Errors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(record.getMessage())


def main(report: str, metadata: str, script: str, *arguments: str) -> None:
    _end_with_parent()
    sys.path[0] = os.path.dirname(script)  # with the engine's own version of gguf
    sys.argv = [script, *arguments]
    errors = _Errors()
    logging.getLogger().addHandler(errors)
    try:
        _forbid_repository_code()
        _set_metadata_last(json.loads(Path(metadata).read_bytes()))
        runpy.run_path(script, run_name="__main__")
    except SystemExit:
        Path(report).write_text("; ".join(errors.lines[:1]), "utf-8", "replace")
        raise
    except Exception as error:
        Path(report).write_text(f"{type(error).__name__}: {error}", "utf-8", "replace")
        raise


if __name__ == "__main__":
    main(*sys.argv[1:])
