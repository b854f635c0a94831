"""Label a CSV file that is too large for one machine. It needs `ray[data]`.

python label_with_ray_data.py MODEL TICKETS.csv OUTPUT_FOLDER [WORKERS [CPUS_EACH]]

The file has a `text` column. Each worker loads the model once, and batches its own share of rows.
"""

import sys
from typing import Any, Literal

import ray

from llamarunner import sync

Team = Literal["billing", "shipping", "other"]


class Labeller:
    def __init__(self, model: str, cpus: int) -> None:
        # Ray does not confine a worker to its CPUs, so it is told how many threads to use.
        self._runner = sync.load(model, {"context": {"nThreads": cpus, "nCtx": 2048}})

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        system = "Which team should answer this ticket: billing, shipping or other?"
        replies = list(
            self._runner.ask_each(batch["text"], output=Team, system=system, temperature=0)
        )
        # Text in every row, so that all batches have columns of the same types.
        teams = ["" if reply.error else reply.value for reply in replies]
        return batch | {"team": teams, "error": [str(reply.error or "") for reply in replies]}


def main(model: str, source: str, destination: str, workers: str = "2", cpus: str = "4") -> None:
    labelled = ray.data.read_csv(source).map_batches(
        Labeller,
        fn_constructor_args=(model, int(cpus)),
        batch_size=256,
        num_cpus=int(cpus),
        compute=ray.data.ActorPoolStrategy(size=int(workers)),
    )
    labelled.write_parquet(destination)


if __name__ == "__main__":
    main(*sys.argv[1:])
