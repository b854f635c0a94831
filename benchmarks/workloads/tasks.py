"""The workloads. Each round draws new prompts, which every contestant then gets."""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

# "requests" start together. With "in_turn", each starts when the one before has ended.
Task = dict[str, Any]

_ANIMALS = ["otter", "falcon", "camel", "badger", "heron", "lynx", "walrus", "gecko", "bison"]
_PLACES = ["Lisbon", "Nairobi", "Osaka", "Quito", "Tromsø", "Hanoi", "Perth", "Denver", "Tunis"]
_THINGS = ["lantern", "violin", "compass", "kettle", "ladder", "telescope", "bicycle", "atlas"]
_NOUNS = ["order", "invoice", "ticket", "parcel", "booking", "payment", "shipment", "account"]
_FUNCTIONS = [
    """def total_{noun}_cost({noun}s, tax_rate, discount):
    total = 0
    skipped = []
    for {noun} in {noun}s:
        if {noun}.quantity <= {small}:
            skipped.append({noun}.name)
            continue
        price = {noun}.unit_price * {noun}.quantity
        if price > {large}:
            price = price * (1 - discount)
        total = total + price
    return round(total * (1 + tax_rate), 2), skipped""",
    """def group_{noun}s_by_day({noun}s, start, end):
    groups = dict()
    total = 0
    for {noun} in sorted({noun}s, key=lambda item: item.created):
        if {noun}.created < start or {noun}.created > end:
            continue
        day = {noun}.created.date()
        groups.setdefault(day, []).append({noun})
        total += {noun}.amount
        if len(groups[day]) > {large}:
            raise ValueError("too many {noun}s on one day")
    return groups, total / {small}""",
    """def retry_{noun}(client, {noun}_id, delay):
    total = 0
    for attempt in range({small}):
        try:
            response = client.fetch({noun}_id, timeout={large})
        except TimeoutError:
            time.sleep(delay * 2 ** attempt)
            total += delay * 2 ** attempt
            continue
        if response.status == 200:
            return response.json(), total
    raise RuntimeError("could not fetch the {noun}")""",
]
_SCHEMA = {
    "type": "object",
    "properties": {
        "product_name": {"type": "string"},
        "origin_city": {"type": "string"},
        "price_in_dollars": {"type": "integer"},
        "units_in_stock": {"type": "integer"},
        "condition": {"enum": ["new", "used", "refurbished"]},
        "free_shipping": {"type": "boolean"},
    },
    "additionalProperties": False,
}
_SCHEMA["required"] = list(_SCHEMA["properties"])  # type: ignore[call-overload]


def _request(user: str, tokens: int, system: str | None = None) -> dict[str, Any]:
    messages = [{"role": "system", "content": system}] if system else []
    return {"messages": [*messages, {"role": "user", "content": user}], "tokens": tokens}


def _story(rng: random.Random) -> str:
    animal, thing, place = rng.choice(_ANIMALS), rng.choice(_THINGS), rng.choice(_PLACES)
    return f"Write a long story about {rng.randint(2, 99)} {animal}s who find a {thing} in {place}."


def _rules(rng: random.Random, count: int) -> str:
    """About 25 tokens a rule."""
    return " ".join(
        f"Rule {rng.randint(100, 999)}: a {rng.choice(_NOUNS)} from {rng.choice(_PLACES)} with a "
        f"{rng.choice(_THINGS)} takes {rng.randint(2, 60)} days to clear."
        for _ in range(count)
    )


def one_stream(rng: random.Random) -> Task:
    return {"requests": [_request(_story(rng), 96)]}


def eight_streams(rng: random.Random) -> Task:
    return {"requests": [_request(_story(rng), 48) for _ in range(8)]}


def shared_prompt(rng: random.Random) -> Task:
    system = _rules(rng, 26)
    return {"requests": [_request(_story(rng), 16, system) for _ in range(8)]}


def multi_turn(rng: random.Random) -> Task:
    """Four turns, the last of them again, and then another user. Replies are fixed in advance, so
    that every contestant reads the same prompts."""
    system = _rules(rng, 26)
    requests = [_request(_story(rng), 24, system)]
    for _ in range(3):
        reply = {"role": "assistant", "content": _rules(rng, 1)}
        question = _request(_story(rng), 24)
        history = [*requests[-1]["messages"], reply, *question["messages"]]
        requests.append(question | {"messages": history})
    return {
        "in_turn": True,
        "requests": [*requests, requests[-1], _request(_story(rng), 24, system)],
    }


def reprint(rng: random.Random) -> Task:
    code = rng.choice(_FUNCTIONS).format(
        noun=rng.choice(_NOUNS), small=rng.randint(2, 9), large=rng.randint(100, 999)
    )
    ask = "Print this function again, with the variable `total` renamed to `running_sum`."
    return {"requests": [_request(f"{ask} Print only the code.\n\n```python\n{code}\n```", 128)]}


def json_schema(rng: random.Random) -> Task:
    offer = (
        f"Give this as JSON: a {rng.choice(['new', 'used'])} {rng.choice(_THINGS)} from "
        f"{rng.choice(_PLACES)}, ${rng.randint(5, 500)}, {rng.randint(2, 99)} left, ships free."
    )
    return {"requests": [_request(offer, 128) | {"schema": _SCHEMA}]}


class Workload(NamedTuple):
    title: str
    draw: Callable[[random.Random], Task]
    server_flags: list[str]
    """Those that could be llama-server's best. Each is run, and the fastest counts."""


_SLOTS, _ONE = "-np 8 -kvu -fa on", "-np 1 -fa on"
_GUESSING, _NO_FLASH = f"{_ONE} --spec-type ngram-simple", "-np 1 -fa off"

WORKLOADS = {
    "one-stream": Workload("One stream", one_stream, [_ONE, _GUESSING, _NO_FLASH]),
    "eight-streams": Workload("8 streams", eight_streams, [_SLOTS, "-np 8 -no-kvu -fa on"]),
    # With several slots, llama-server would read the shared prompt once in each.
    "shared-prompt": Workload(
        "8 streams that share a system prompt", shared_prompt, [_ONE, _NO_FLASH]
    ),
    "multi-turn": Workload("A chat of several turns", multi_turn, [_ONE, _NO_FLASH]),
    "reprint": Workload("Reprinting code", reprint, [_ONE, _GUESSING]),
    "json-schema": Workload("Filling a JSON schema", json_schema, [_ONE, _GUESSING]),
}
