"""Several models at once on one server, against the same requests one after another."""

import asyncio
import sys
import time

from benchmarks.figures import spread, table
from benchmarks.models import MEDIUM
from benchmarks.serving import FIELDS, chat, serving
from llamarunner._models import resolve_model

ROUNDS = 3
REQUEST = FIELDS | {"messages": [{"role": "user", "content": "Tell a story."}], "max_tokens": 48}


async def _seconds(port: int, *batches: list[str]) -> float:
    started = time.perf_counter()
    for names in batches:
        await asyncio.gather(*(chat(port, True, REQUEST | {"model": name}) for name in names))
    return time.perf_counter() - started


async def main(model: str = MEDIUM) -> None:
    names, rows = ["a", "b", "c"], []
    with serving(*(f for name in names for f in ("-m", resolve_model(model), "-a", name))) as port:
        await _seconds(port, names)
        for busy in (names[:2], names):
            in_turn = [[name] for name in busy]
            ratios = [
                await _seconds(port, *in_turn) / await _seconds(port, busy) for _ in range(ROUNDS)
            ]
            rows.append([str(len(busy)), spread(ratios)])
    print(table(["Busy models", "Speed together, against one at a time"], rows))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
