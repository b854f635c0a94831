"""What the features' benchmarks have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import httpx2

from benchmarks.rounds import timed
from benchmarks.serving import llama_server, serving

SERVER = "llama-server"
Post = Callable[[str, dict[str, Any]], Any]


class Contest(NamedTuple):
    """Each side does the work once, on new input, and gives the seconds that it took."""

    work: str
    against: str
    ours: dict[str, Callable[[], float]]
    """By interface."""
    theirs: Callable[[], float]


def timing(work: Callable[..., object], *arguments: object) -> Callable[[], float]:
    return partial(timed, partial(work, *arguments))


@contextmanager
def _poster(url: str) -> Iterator[Post]:
    with httpx2.Client(base_url=url, timeout=600, trust_env=False) as client:
        yield lambda route, body: client.post(route, json=body).raise_for_status().json()


@contextmanager
def both_servers(
    model: Path, *flags: object, theirs: tuple[object, ...] = ()
) -> Iterator[tuple[Post, Post]]:
    """Ours, and then llama-server."""
    with (
        serving("-m", model, *flags) as port,
        llama_server(model, "-fa", "on", *flags, *theirs) as (url, _),
        _poster(f"http://127.0.0.1:{port}") as ours,
        _poster(url) as peer,
    ):
        yield ours, peer
