"""Sets of strings, as finite automata over characters. The core counts their lengths."""

import itertools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

from .budget import Budget
from .characters import EVERY, Ranges, difference, intersection, of, union

_State = TypeVar("_State", bound=Hashable)
_EDGES_PER_STEP = 4
_RANGES_PER_STEP = 512  # a set such as \p{L} has hundreds
_RANGES_PER_STATE = 32  # a state's fixed cost, counted in ranges


class Automaton(NamedTuple):
    """State 0 is the start. Several edges of one state may take the same character."""

    edges: list[list[tuple[Ranges, int]]]
    accepting: frozenset[int]

    def accepts(self, text: str) -> bool:
        states = {0}
        for code in map(ord, text):
            states = {
                target
                for state in states
                for ranges, target in self.edges[state]
                if any(first <= code <= last for first, last in ranges)
            }
        return not self.accepting.isdisjoint(states)

    def has_length(self, least: int, most: float, budget: Budget) -> bool:
        """Whether it accepts some string that is from `least` to `most` characters long."""
        states, length, passed = {0}, 0, set[int]()
        while states and length <= most:
            if length >= least:
                if not self.accepting.isdisjoint(states):
                    return True
                passed |= states
            budget.spend(1 + len(states) // _EDGES_PER_STEP)
            later = {target for state in states for _, target in self.edges[state]} - passed
            length = max(length + 1, least) if later == states else length + 1
            states = later
        return False

    def reaching(self, targets: Iterable[int]) -> set[int]:
        """The states from which some string leads to one of these."""
        sources: dict[int, list[int]] = {}
        for state, edges in enumerate(self.edges):
            for _, target in edges:
                sources.setdefault(target, []).append(state)
        pending = list(found := set(targets))
        while pending:
            new = set(sources.get(pending.pop(), ())) - found
            found |= new
            pending += new
        return found

    def for_core(self) -> dict[str, Any]:
        sets: dict[Ranges, int] = {}
        edges = [
            [n for ranges, target in each for n in (sets.setdefault(ranges, len(sets)), target)]
            for each in self.edges
        ]
        flat = [list(itertools.chain(*ranges)) for ranges in sets]
        return {"sets": flat, "edges": edges, "accepting": sorted(self.accepting)}


ANYTHING = Automaton([[(EVERY, 0)]], frozenset([0]))


def explore(
    start: _State,
    look: Callable[[_State], tuple[bool, list[tuple[Ranges, _State]]]],
    budget: Budget,
) -> Automaton:
    """Build the states reachable from `start`. `look` gives a state's acceptance and edges."""
    states, numbers = [start], {start: 0}
    edges, accepting = [], set()
    for number, state in enumerate(states):
        accepts, moves = look(state)
        budget.spend(1 + len(moves) // _EDGES_PER_STEP)
        if accepts:
            accepting.add(number)
        merged: dict[int, Ranges] = {}
        for ranges, target in moves:
            if not ranges:
                continue
            if (to := numbers.setdefault(target, len(states))) == len(states):
                states.append(target)
            merged[to] = union(merged[to] + ranges) if to in merged else ranges
        edges.append([(ranges, to) for to, ranges in merged.items()])
    return Automaton(edges, frozenset(accepting))


def both(one: Automaton, other: Automaton, budget: Budget) -> Automaton:
    if one is ANYTHING:
        return other

    def look(pair: tuple[int, int]) -> tuple[bool, list[tuple[Ranges, tuple[int, int]]]]:
        pairs = itertools.product(one.edges[pair[0]], other.edges[pair[1]])
        moves = [(intersection(a, b), (x, y)) for (a, x), (b, y) in pairs]
        return pair[0] in one.accepting and pair[1] in other.accepting, moves

    return explore((0, 0), look, budget)


def either(automata: list[Automaton], budget: Budget) -> Automaton:
    def look(state: tuple[int, int]) -> tuple[bool, list[tuple[Ranges, tuple[int, int]]]]:
        places = [state] if state[0] >= 0 else [(index, 0) for index in range(len(automata))]
        moves = [(ranges, (n, to)) for n, at in places for ranges, to in automata[n].edges[at]]
        return any(at in automata[n].accepting for n, at in places), moves

    return automata[0] if len(automata) == 1 else explore((-1, 0), look, budget)


def read_as(
    written: Automaton, meant: Automaton, kept: dict[str, str], budget: Budget
) -> Automaton:
    """The strings of `written` that `meant` accepts after translation by `kept`.

    `kept` maps characters to what they stand for. All other characters are dropped.
    """
    held = union(of("".join(kept)))

    def look(pair: tuple[int, int]) -> tuple[bool, list[tuple[Ranges, tuple[int, int]]]]:
        moves = []
        for ranges, x in written.edges[pair[0]]:
            moves.append((difference(ranges, held), (x, pair[1])))
            for others, y in meant.edges[pair[1]]:
                fitting = [a for a, b in kept.items() if intersection(others, of(b))]
                moves.append((intersection(ranges, of("".join(fitting))), (x, y)))
        moves = [move for move in moves if move[0]]
        return pair[0] in written.accepting and pair[1] in meant.accepting, moves

    return explore((0, 0), look, budget)


def followed_by(one: Automaton, other: Automaton, budget: Budget) -> Automaton:
    def look(state: tuple[int, int]) -> tuple[bool, list[tuple[Ranges, tuple[int, int]]]]:
        places = [state, (1, 0)] if state[0] == 0 and state[1] in one.accepting else [state]
        moves = [(held, (n, to)) for n, at in places for held, to in (one, other)[n].edges[at]]
        return any(n == 1 and at in other.accepting for n, at in places), moves

    return explore((0, 0), look, budget)


def all_but(automaton: Automaton, budget: Budget) -> Automaton:
    weights = [_RANGES_PER_STATE + sum(len(held) for held, _ in each) for each in automaton.edges]

    def look(states: frozenset[int]) -> tuple[bool, list[tuple[Ranges, frozenset[int]]]]:
        budget.spend(sum(weights[state] for state in states) // _RANGES_PER_STEP)
        targets: dict[Ranges, set[int]] = {}
        for state in states:
            for ranges, target in automaton.edges[state]:
                targets.setdefault(ranges, set()).add(target)
        moves = [(EVERY, frozenset[int]())]
        for ranges, added in targets.items():
            size = sum(len(held) + len(ranges) for held, _ in moves)
            budget.spend(1 + len(moves) // _EDGES_PER_STEP + size // _RANGES_PER_STEP)
            inside = [(intersection(held, ranges), to | added) for held, to in moves]
            outside = [(difference(held, ranges), to) for held, to in moves]
            moves = [move for move in inside + outside if move[0]]
        return automaton.accepting.isdisjoint(states), moves

    return explore(frozenset([0]), look, budget)


def listing(words: Iterable[str], budget: Budget) -> Automaton:
    ends, branches = set(words), dict[str, set[str]]()
    for word in ends:
        budget.spend(len(word))
        for at, character in enumerate(word):
            branches.setdefault(word[:at], set()).add(character)

    def look(start: str) -> tuple[bool, list[tuple[Ranges, str]]]:
        return start in ends, [(of(each), start + each) for each in sorted(branches.get(start, ()))]

    return explore("", look, budget)
