import argparse
import asyncio
import random
import statistics
from contextlib import AsyncExitStack
from typing import NamedTuple

from benchmarks.figures import ratio, table
from benchmarks.models import LARGE, SMALL, model_file
from llamarunner import load

from . import questions
from .contestants import Answer, Decoded, ours, theirs

ROUNDS = 3
# One plain stream decodes any text at the same speed, so a short answer measures it.
PLAIN_TOKENS = 16
WORKLOADS = {
    "Prose": (questions.PROSE, 0.7),
    "Writing code": (questions.NEW_CODE, 0),
    "Changing given code": (questions.code_changes(), 0),
}
SERVER_FLAGS = "--spec-type ngram-simple,draft-simple --spec-draft-n-max 3"
ALONE = "No draft model"


class Entry(NamedTuple):
    name: str
    speculates: bool


async def _contestants(stack: AsyncExitStack, given: argparse.Namespace) -> dict[Entry, Answer]:
    model, draft = model_file(given.model), model_file(given.draft)
    runners = {
        ALONE: await stack.enter_async_context(load(model)),
        "With the draft model": await stack.enter_async_context(load(model, draft=draft)),
    }
    # Where a runner's weights lie in memory can change its speed, so each is its own baseline.
    found = {
        Entry(name, speculates): ours(runner, speculation=speculates)
        for name, runner in runners.items()
        for speculates in (False, True)
    }
    server = theirs(model, "-md", draft, *given.server_flags.split())
    return found | {Entry("llama-server", True): await stack.enter_async_context(server)}


async def _row(
    contestants: dict[Entry, Answer], given: argparse.Namespace, workload: str
) -> dict[str, str]:
    asked, temperature = WORKLOADS[workload]
    speeds: dict[Entry, list[float]] = {entry: [] for entry in contestants}
    for number in range(ROUNDS):
        results: dict[Entry, list[Decoded]] = {entry: [] for entry in contestants}
        for question in asked[number::ROUNDS][: given.questions]:
            fields = {
                "messages": [{"role": "user", "content": question}],
                "temperature": temperature,
            }
            for entry, answer in random.sample(list(contestants.items()), len(contestants)):
                most = given.tokens if entry.speculates else PLAIN_TOKENS
                results[entry].append(await answer(fields | {"max_tokens": most}))
        for entry, decoded in results.items():
            tokens, seconds = map(sum, zip(*decoded, strict=True))
            speeds[entry].append(tokens / seconds)
    plain = speeds[Entry(ALONE, False)]
    row = {"Workload": workload, "Temperature": f"{temperature:g}"}
    row["Without speculation, tokens/s"] = f"{statistics.median(plain):.1f}"
    for (name, speculates), own in speeds.items():
        if speculates:
            row[name] = ratio(own, speeds.get(Entry(name, False), plain))
    return row


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speculation")
    parser.add_argument("--model", default=LARGE)
    parser.add_argument("--draft", default=SMALL)
    parser.add_argument("--tokens", type=int, default=80, help="the longest answer")
    parser.add_argument("--questions", type=int, default=2, help="of each workload, in each round")
    parser.add_argument("--server-flags", default=SERVER_FLAGS, help="for llama-server")
    given = parser.parse_args()
    async with AsyncExitStack() as stack:
        contestants = await _contestants(stack, given)
        rows = [await _row(contestants, given, workload) for workload in WORKLOADS]
    print(table(list(rows[0]), [list(row.values()) for row in rows]))


if __name__ == "__main__":
    asyncio.run(main())
