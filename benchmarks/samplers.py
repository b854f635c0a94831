"""Sampler stacks that look at the whole vocabulary, against greedy sampling."""

import argparse
import statistics
from functools import partial

from benchmarks.figures import ratio, table
from benchmarks.models import HYBRID, model_file
from benchmarks.rounds import take_turns
from benchmarks.streams import STREAMS, speed_together
from llamarunner import sync

_TOP_P = {"type": "top-p", "topP": 0.9}
_WARM = {"type": "temperature", "temp": 0.8}
STACKS = {
    "Greedy": {},
    "`temperature`": {"samplers": [_WARM]},
    "`top-p`": {"samplers": [_TOP_P]},
    "`min-p`": {"samplers": [{"type": "min-p", "minP": 0.05}]},
    "`typical`": {"samplers": [{"type": "typical", "typP": 0.9}]},
    "`tail-free`": {"samplers": [{"type": "tail-free", "tfsZ": 0.95}]},
    "`top-n-sigma`": {"samplers": [{"type": "top-n-sigma", "topNSigma": 1.5}]},
    "`xtc`": {"samplers": [{"type": "xtc", "xtcProbability": 1, "xtcThreshold": 0.001}]},
    "`mirostat` 1": {"samplers": [{"type": "mirostat", "mirostat": 1}]},
    "`mirostat` 2": {"samplers": [{"type": "mirostat", "mirostat": 2}]},
    "`adaptive-p`": {"samplers": [{"type": "adaptive-p", "adaptiveTarget": 0.4}]},
    "`top-p`, then `penalties`": {"samplers": [_TOP_P, {"type": "penalties", "penaltyFreq": 1}]},
    "`top-p` under a regex": {"samplers": [_TOP_P], "regex": "([A-Za-z0-9 ,]+[.] ){1000}"},
    "Greedy with `topLogprobs`": {"topLogprobs": 5},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=HYBRID)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()

    with sync.load(model_file(options.model), {"context": {"nSeqMax": STREAMS}}) as runner:
        stacks = {
            name: partial(speed_together, runner, [own] * STREAMS) for name, own in STACKS.items()
        }
        speeds = take_turns(stacks, options.rounds)
    greedy = speeds.pop("Greedy")
    rows = [[name, ratio(each, greedy)] for name, each in speeds.items()]
    print(table(["Stack", "Share of greedy's speed"], rows))
    print(f"\nGreedy streams gave {statistics.median(greedy):.0f} tokens a second in all.")


if __name__ == "__main__":
    main()
