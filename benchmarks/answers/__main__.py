"""How often tool calls and extracted fields are right: ours, a prompt by hand, and llama-server."""

import argparse
import asyncio
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.answers import bfcl, turns
from benchmarks.answers.contestants import EXTRACTORS, TOOL_USERS, started
from benchmarks.answers.questions import Outcome, Question
from benchmarks.answers.records import Record, records
from benchmarks.figures import table
from llamarunner._host.cpus import default_thread_count
from llamarunner._models import resolve_model

MODELS = [
    "HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct:Q4_K_M",
    "ibm-granite/granite-3.1-1b-a400m-instruct:Q4_K_M",
]
AT_ONCE = 8


async def _answers(
    options: argparse.Namespace, model: str, name: str, way: Callable, cases: Sequence[Any]
) -> list[Any]:
    """Those that the log has already are not asked for again."""
    key = {"model": model, "contestant": name, "tuning": options.tuning}
    rows = map(json.loads, options.log.read_text().splitlines() if options.log.exists() else ())
    found = {row["id"]: row["answer"] for row in rows if key.items() <= row.items()}
    if missing := [case for case in cases if case.id not in found]:
        places = asyncio.Semaphore(AT_ONCE)

        async def answer(case: Any) -> None:
            async with places:
                found[case.id] = await ask(case)
            with options.log.open("a") as log:
                print(json.dumps(key | {"id": case.id, "answer": found[case.id]}), file=log)

        path = await asyncio.to_thread(resolve_model, model)
        async with started(name, way, path, options.threads, options.keywords) as ask:
            await asyncio.gather(*map(answer, missing))
    return [found[case.id] for case in cases]


def _tool_scores(questions: list[Question], answers: list[Any]) -> dict[str, str]:
    outcomes = [Outcome(*answer) for answer in answers]
    marks: dict[str, list[bool]] = {}
    for question, outcome in zip(questions, outcomes, strict=True):
        marks.setdefault(question.group, []).append(question.is_right(outcome))
    marks["all of BFCL"] = [mark for group in bfcl.GROUPS for mark in marks.get(group, ())]
    marks["markup shown"] = [outcome.shows_markup for outcome in outcomes]
    return {
        group[0].upper() + group[1:]: f"{sum(own)}/{len(own)}"
        for group, own in marks.items()
        if own
    }


def _record_scores(records: list[Record], answers: list[Any]) -> dict[str, str]:
    fields = sum(len(record.kind.model_fields) for record in records)
    return {
        "Valid records": f"{sum(map(Record.is_valid, records, answers))}/{len(records)}",
        "Right fields": f"{sum(map(Record.right_fields, records, answers))}/{fields}",
    }


async def _compare(
    options: argparse.Namespace, ways: dict[str, Callable], cases: list[Any], score: Callable
) -> None:
    rows = []
    for model in options.models if cases else ():
        for name, way in ways.items():
            if name.startswith(tuple(options.only)):
                scores = score(cases, await _answers(options, model, name, way, cases))
                rows.append({"Model": model.rpartition("/")[2], "Asked": name} | scores)
    if rows:
        print(table(list(rows[0]), [list(row.values()) for row in rows]), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--bfcl", type=Path, help="the folder bfcl_eval/data of ShishirPatil/gorilla")
    add("--log", type=Path, required=True, help="gets every answer; a run resumes from it")
    add("--models", nargs="+", default=MODELS)
    add("--only", nargs="+", default=[""], help="contestants, by the start of their names")
    add("--questions", type=int, default=40, help="in each of BFCL's groups")
    add("--turns", type=int, default=20, help="in each of our own groups of questions")
    add("--records", type=int, default=32)
    add("--tuning", action="store_true", help="use the sample that is not reported")
    add("--keywords", type=json.loads, default={}, help="JSON, to replace defaults of ask")
    add("--threads", type=int, default=default_thread_count())
    options = parser.parse_args()
    questions = turns.questions(options.turns, tuning=options.tuning)
    if options.bfcl:
        questions[:0] = bfcl.questions(options.bfcl, options.questions, tuning=options.tuning)
    asyncio.run(_compare(options, TOOL_USERS, questions, _tool_scores))
    written = records(options.records, tuning=options.tuning)
    asyncio.run(_compare(options, EXTRACTORS, written, _record_scores))


if __name__ == "__main__":
    main()
