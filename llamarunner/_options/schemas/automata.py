"""Sets of strings, as finite automata over characters. The core counts their lengths."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

from .budget import Budget
from .characters import EVERY, Ranges, difference, intersection, of, union
from .regex import ANY_TEXT, Pattern, in_turn, read_pattern, sequence

_State = TypeVar("_State", bound=Hashable)
_MOST_POSITIONS = 20_000
_CAPS = (4096, 256, 16)
_EDGES_PER_STEP = 4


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

    def for_core(self) -> dict[str, Any]:
        sets: dict[Ranges, int] = {}
        edges = [
            [n for ranges, target in each for n in (sets.setdefault(ranges, len(sets)), target)]
            for each in self.edges
        ]
        flat = [list(itertools.chain(*ranges)) for ranges in sets]
        return {"sets": flat, "edges": edges, "accepting": sorted(self.accepting)}


ANYTHING = Automaton([[(EVERY, 0)]], frozenset([0]))


def _explore(
    start: _State,
    look: Callable[[_State], tuple[bool, list[tuple[Ranges, _State]]]],
    budget: Budget,
) -> Automaton:
    """`look` says whether a state accepts, and gives its edges."""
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

    return _explore((0, 0), look, budget)


def either(automata: list[Automaton], budget: Budget) -> Automaton:
    def look(state: tuple[int, int]) -> tuple[bool, list[tuple[Ranges, tuple[int, int]]]]:
        places = [state] if state[0] >= 0 else [(index, 0) for index in range(len(automata))]
        moves = [(ranges, (n, to)) for n, at in places for ranges, to in automata[n].edges[at]]
        return any(at in automata[n].accepting for n, at in places), moves

    return automata[0] if len(automata) == 1 else _explore((-1, 0), look, budget)


def read_as(
    written: Automaton, meant: Automaton, kept: dict[str, str], budget: Budget
) -> Automaton:
    """The strings of `written` that are among `meant`, once only the `kept` characters are left.

    `kept` also says which character each of those stands for.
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

    return _explore((0, 0), look, budget)


def followed_by(one: Automaton, other: Automaton, budget: Budget) -> Automaton:
    def look(state: tuple[int, int]) -> tuple[bool, list[tuple[Ranges, tuple[int, int]]]]:
        places = [state, (1, 0)] if state[0] == 0 and state[1] in one.accepting else [state]
        moves = [(held, (n, to)) for n, at in places for held, to in (one, other)[n].edges[at]]
        return any(n == 1 and at in other.accepting for n, at in places), moves

    return _explore((0, 0), look, budget)


def all_but(automaton: Automaton, budget: Budget) -> Automaton:
    def look(states: frozenset[int]) -> tuple[bool, list[tuple[Ranges, frozenset[int]]]]:
        targets: dict[Ranges, set[int]] = {}
        for state in states:
            for ranges, target in automaton.edges[state]:
                targets.setdefault(ranges, set()).add(target)
        moves = [(EVERY, frozenset[int]())]
        for ranges, added in targets.items():
            budget.spend(1 + len(moves) // _EDGES_PER_STEP)
            inside = [(intersection(held, ranges), to | added) for held, to in moves]
            outside = [(difference(held, ranges), to) for held, to in moves]
            moves = [move for move in inside + outside if move[0]]
        return automaton.accepting.isdisjoint(states), moves

    return _explore(frozenset([0]), look, budget)


def listing(words: Iterable[str], budget: Budget) -> Automaton:
    ends, branches = set(words), dict[str, set[str]]()
    for word in ends:
        budget.spend(len(word))
        for at, character in enumerate(word):
            branches.setdefault(word[:at], set()).add(character)

    def look(start: str) -> tuple[bool, list[tuple[Ranges, str]]]:
        return start in ends, [(of(each), start + each) for each in sorted(branches.get(start, ()))]

    return _explore("", look, budget)


def _positions(pattern: Pattern, cap: int) -> int:
    inner = 1 + sum(_positions(item, cap) for item in pattern.items)
    if pattern.form != "repeats":
        return inner
    spare = 1 if math.isinf(pattern.most) else min(int(pattern.most) - pattern.least, cap)
    return (inner - 1) * (pattern.least + spare) + 1


class _Thompson:
    """Thompson's construction. A node is what it needs, and the nodes that may follow it."""

    def __init__(self, pattern: Pattern, budget: Budget, *, is_wide: bool, cap: int = 0) -> None:
        self._budget = budget
        self._is_wide = is_wide
        # Repeats that are too long to write out are cut short, or in the wide reading left open.
        caps = (cap for cap in _CAPS if _positions(pattern, cap) <= _MOST_POSITIONS)
        if not (cap := cap or next(caps, 0)):
            raise ValueError("repeats too much to be enforced")
        self._cap = cap
        self._built: dict[tuple[int, int], int] = {}
        self._nodes: list[tuple[Ranges | str, list[int]]] = [("accept", [])]
        self._start = self._add("", self._build(pattern, 0))

    def _add(self, needs: Ranges | str, *following: int) -> int:
        self._nodes.append((needs, list(following)))
        return len(self._nodes) - 1

    def _build(self, pattern: Pattern, then: int) -> int:
        if (key := (id(pattern), then)) not in self._built:
            self._built[key] = self._build_anew(pattern, then)
        return self._built[key]

    def _build_anew(self, pattern: Pattern, then: int) -> int:
        if pattern.form == "characters":
            return self._add(pattern.ranges, then)
        if pattern.form in ("start", "end"):
            return self._add(pattern.form, then)
        if pattern.form == "choice":
            return self._add("", *(self._build(item, then) for item in pattern.items))
        if pattern.form == "sequence":
            for item in reversed(pattern.items):
                then = self._build(item, then)
            return then
        if pattern.form == "repeats":
            return self._repeats(pattern, then)
        raise ValueError("has a lookahead that is not at its start, which cannot be enforced")

    def _repeats(self, pattern: Pattern, then: int) -> int:
        [item], spare, start = pattern.items, pattern.most - pattern.least, then
        if math.isinf(spare) or (spare > self._cap and self._is_wide):
            start = self._add("", then)
            self._nodes[start][1].append(self._build(item, start))
        else:
            for _ in range(min(int(spare), self._cap)):
                start = self._add("", then, self._build(item, start))
        for _ in range(pattern.least):
            start = self._build(item, start)
        return start

    def _look(self, state: int) -> tuple[bool, list[tuple[Ranges, int]]]:
        accepts, moves = False, []
        pending, seen = [(state, False)], set()
        while pending:
            if (place := pending.pop()) in seen:
                continue
            seen.add(place)
            (needs, following), is_at_end = self._nodes[place[0]], place[1]
            if not isinstance(needs, str):
                moves += [] if is_at_end else [(needs, following[0])]
            elif needs != "start" or state == self._start:
                accepts |= needs == "accept"
                pending += [(node, is_at_end or needs == "end") for node in following]
        self._budget.spend(len(seen) // 16)
        return accepts, moves

    def automaton(self) -> Automaton:
        return _explore(self._start, self._look, self._budget)


def _branches(pattern: Pattern) -> list[Pattern]:
    """The alternatives, each with the anchor that stands before them all."""
    items = pattern.items
    if pattern.form == "choice":
        return [branch for item in items for branch in _branches(item)]
    anchors = list(itertools.takewhile(lambda item: item.form == "start", items))
    first, *rest = items[len(anchors) :] or [sequence()]
    if first.form != "choice" or not any(map(_looks_ahead, first.items)):
        return [pattern]
    return [b for each in first.items for b in _branches(sequence(*anchors, *each.items, *rest))]


def _looks_ahead(pattern: Pattern) -> bool:
    return pattern.form.endswith("ahead") or any(map(_looks_ahead, pattern.items))


def _searching(branch: Pattern, budget: Budget, *, is_wide: bool) -> Automaton:
    """Lookaheads at the start are further conditions on the whole string."""
    forms = ("start", "ahead", "not-ahead")
    leading = list(itertools.takewhile(lambda item: item.form in forms, branch.items))
    if Pattern("start") not in leading:
        return _Thompson(sequence(ANY_TEXT, branch, ANY_TEXT), budget, is_wide=is_wide).automaton()
    rest = sequence(*branch.items[len(leading) :], ANY_TEXT)
    found = _Thompson(rest, budget, is_wide=is_wide).automaton()
    for item in (item for item in leading if item.items):
        is_negated = item.form == "not-ahead"
        inner = _Thompson(sequence(*item.items, ANY_TEXT), budget, is_wide=is_wide != is_negated)
        ahead = inner.automaton()
        found = both(found, all_but(ahead, budget) if is_negated else ahead, budget)
    return found


def matching(pattern: Pattern, budget: Budget, *, is_wide: bool = False) -> Automaton:
    """The strings that the pattern finds a match in. Raises `ValueError` with the reason."""
    branches = _branches(pattern) if _looks_ahead(pattern) else [sequence(*in_turn(pattern))]
    return either([_searching(each, budget, is_wide=is_wide) for each in branches], budget)


def spelling(text: str, budget: Budget) -> Automaton:
    """The strings that a pattern of our own matches from start to end."""
    return matching(read_pattern(f"^({text})$"), budget)


def unfolded(pattern: Pattern, budget: Budget) -> Automaton:
    """The same for a pattern whose branches share their tails, and would be vast as a tree."""
    return _Thompson(pattern, budget, is_wide=False, cap=_CAPS[0]).automaton()
