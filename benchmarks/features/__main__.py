"""Times every feature beside a peer."""

import argparse
import statistics
import sys

from benchmarks.figures import ratio, table
from benchmarks.rounds import take_turns

from . import generating, starting, text

FEATURES = (
    text.tokenizing,
    text.embedding,
    text.reranking,
    generating.constraints,
    generating.tools,
    generating.guidance,
    generating.pictures,
    generating.states,
    generating.restarting,
    generating.long_prompts,
    starting.starting,
    starting.quantizing,
    starting.converting,
)


def main() -> None:
    by_name = {feature.__name__: feature for feature in FEATURES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=by_name, default=list(by_name))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    rows = []
    for name in options.only:
        for contest in by_name[name]():
            times = take_turns(contest.ours | {None: contest.theirs}, options.rounds)
            for way in contest.ours:
                took = f"{1000 * statistics.median(times[way]):,.1f}"
                rows.append(
                    [contest.work, way, took, contest.against, ratio(times[None], times[way])]
                )
                print(*rows[-1], sep="  ", file=sys.stderr)
    print(table(["Work", "Through", "Takes, ms", "Against", "Ratio"], rows))


if __name__ == "__main__":
    main()
