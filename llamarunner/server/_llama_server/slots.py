"""/slots, and saving and restoring them."""

import os
import re
import time
from pathlib import Path

from ..._errors import ModelError, refusal
from ..._host.access import is_device_name
from ..._options.rules import OneOf
from .._http.errors import HttpError
from .._http.exchange import Exchange
from .._http.fields import TEXT
from .._pool.slots import Slot

_ACTIONS = OneOf("save", "restore", "erase")
_UNSAFE_IN_A_NAME = re.compile(r'^[. ]|[. ]$|[/\\:*?"<>|]')


async def list_slots(exchange: Exchange) -> object:
    if not exchange.settings.lists_slots:
        raise HttpError(501, "the list of slots is off, by --no-slots")
    table, context = exchange.model.slots, exchange.info.context
    if exchange.request.query_params.get("fail_on_no_slot") and not table.idle_count:
        raise HttpError(503, "no slot available")
    return [
        {
            "id": slot.id,
            "n_ctx": context.nCtx,
            "speculative": context.speculation,
            "is_processing": slot.users > 0,
            **(
                {"id_task": slot.task, "n_prompt_tokens": len(slot.tokens[exchange.caller])}
                if slot.task >= 0
                else {}
            ),
        }
        for slot in table.slots
    ]


def _file(exchange: Exchange, folder: Path) -> Path:
    name: str = exchange.body.require("filename", TEXT)
    if not name.isprintable() or not 0 < len(name.encode()) < 256 or _UNSAFE_IN_A_NAME.search(name):
        raise refusal("filename", "must be a plain file name, without a folder or a leading dot")
    path = folder / name
    if is_device_name(name) or path.is_symlink() or (path.exists() and not path.is_file()):
        raise refusal("filename", f"{name} is not a regular file")
    return path


async def _save(exchange: Exchange, slot: Slot, path: Path) -> dict[str, int]:
    if not (tokens := list(slot.tokens[exchange.caller])):
        raise HttpError(400, f"slot {slot.id} is empty")
    if min(tokens) < 0:
        raise HttpError(501, f"slot {slot.id} holds an image or audio, which cannot be saved")
    try:
        path.parent.mkdir(0o700, exist_ok=True)
        await exchange.runner.saveStateFile({"prompt": tokens}, path)
    except FileExistsError:
        raise refusal("filename", f"{path.name} exists, and is not a saved slot") from None
    except OSError as error:
        raise HttpError(500, f"cannot write {path.name}: {error.strerror}") from error
    return {"n_saved": len(tokens), "n_written": path.stat().st_size}


async def _restore(exchange: Exchange, slot: Slot, path: Path) -> dict[str, int]:
    if not path.exists():
        place = f" in this key's folder, {exchange.caller}" if exchange.caller else ""
        raise refusal("filename", f"there is no saved slot {path.name}{place}")
    try:
        # Opened under its bare name, which is then all that an error tells the client.
        with open(path.name, "rb", opener=lambda _, flags: os.open(path, flags)) as file:
            tokens = slot.tokens[exchange.caller] = (await exchange.runner.loadState(file)).tokens
    except OSError as error:
        raise HttpError(400, f"cannot read {path.name}: {error.strerror}") from error
    except ModelError as error:
        raise HttpError(400, str(error)) from error
    return {"n_restored": len(tokens), "n_read": path.stat().st_size}


async def act_on_slot(exchange: Exchange) -> object:
    if (folder := exchange.settings.slot_save_path) is None:
        raise HttpError(501, "slot actions are off; start the server with --slot-save-path")
    if not re.fullmatch("[0-9]{1,9}", number := exchange.request.path_params["id"]):
        raise refusal("id_slot", "expected a slot's number")
    slot = exchange.model.slots.named(int(number))
    action = _ACTIONS.check(exchange.request.query_params.get("action"), "action")
    if action == "erase":
        return {"id_slot": slot.id, "n_erased": len(slot.tokens.pop(exchange.caller, []))}
    path, began = _file(exchange, folder / exchange.caller), time.monotonic()
    counts = await (_save if action == "save" else _restore)(exchange, slot, path)
    timings = {f"{action}_ms": 1000 * (time.monotonic() - began)}
    return {"id_slot": slot.id, "filename": path.name, **counts, "timings": timings}
