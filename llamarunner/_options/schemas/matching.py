"""The automaton of the strings that a pattern matches."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from .automata import Automaton, all_but, explore
from .budget import Budget
from .characters import Ranges, intersection
from .regex import ANY_TEXT, Pattern, in_turn, read_pattern, sequence

_MOST_POSITIONS = 20_000
_CAPS = (4096, 256, 16)

_Places = frozenset[tuple[int, int]]  # each a lookaround's number, and its state


class _State(NamedTuple):
    node: int
    behind: _Places  # every lookbehind, which runs from the start of the string
    ahead: _Places  # the lookaheads that were passed, and are not decided yet


class _Lookaround(NamedTuple):
    automaton: Automaton  # with exactly one edge for each state and character
    may_hold: set[int]
    may_fail: set[int]


def _positions(pattern: Pattern, cap: int) -> int:
    inner = 1 + sum(_positions(item, cap) for item in pattern.items)
    if pattern.form != "repeats":
        return inner
    spare = 1 if math.isinf(pattern.most) else min(int(pattern.most) - pattern.least, cap)
    return (inner - 1) * (pattern.least + spare) + 1


def _has(pattern: Pattern, *endings: str) -> bool:
    return pattern.form.endswith(endings) or any(_has(item, *endings) for item in pattern.items)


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
        self._is_at_start = True
        self._lookarounds: list[_Lookaround] = []
        self._numbers: dict[tuple[Pattern, bool], int] = {}
        self._built: dict[tuple[int, int], int] = {}
        self._nodes: list[tuple[Ranges | Pattern | str, list[int]]] = [("accept", [])]
        self._start = self._add("", self._build(pattern, 0))

    def _add(self, needs: Ranges | Pattern | str, *following: int) -> int:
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
        return self._add(pattern, then)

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

    def _lookaround(self, pattern: Pattern, *, is_at_start: bool) -> int:
        if (key := (pattern, is_at_start)) in self._numbers:
            return self._numbers[key]
        [inner], is_negated = pattern.items, pattern.form.startswith("not-")
        if pattern.form.endswith("behind"):
            is_blind, inner = _has(inner, "ahead", "end"), sequence(ANY_TEXT, inner)
        else:
            is_blind, inner = _has(inner, "behind") and not is_at_start, sequence(inner, ANY_TEXT)
        if is_blind:
            raise ValueError("has a lookaround that looks both ways, which cannot be enforced")
        found = _Thompson(inner, self._budget, is_wide=self._is_wide != is_negated)
        automaton = all_but(found.automaton(is_at_start=is_at_start), self._budget)
        others = frozenset(range(len(automaton.edges))) - automaton.accepting
        if not is_negated:
            automaton, others = Automaton(automaton.edges, others), automaton.accepting
        holding = automaton.reaching(automaton.accepting)
        self._lookarounds.append(_Lookaround(automaton, holding, automaton.reaching(others)))
        return self._numbers.setdefault(key, len(self._numbers))

    def _holds(self, place: tuple[int, int]) -> bool:
        return place[1] in self._lookarounds[place[0]].automaton.accepting

    def _advanced(self, ranges: Ranges, places: _Places) -> list[tuple[Ranges, _Places]]:
        """The characters, split by where they take each lookaround."""
        moves = [(ranges, _Places())]
        for number, state in places:
            edges = self._lookarounds[number].automaton.edges[state]
            self._budget.spend(len(moves) * len(edges) // 16)
            moves = [
                (shared, reached | {(number, target)})
                for held, reached in moves
                for others, target in edges
                if (shared := intersection(held, others))
            ]
        return moves

    def _moves(self, ranges: Ranges, state: _State) -> Iterator[tuple[Ranges, _State]]:
        for some, behind in self._advanced(ranges, state.behind):
            for held, ahead in self._advanced(some, state.ahead):
                if all(at in self._lookarounds[n].may_hold for n, at in ahead):
                    left = [(n, at) for n, at in ahead if at in self._lookarounds[n].may_fail]
                    yield held, _State(state.node, behind, _Places(left))

    def _look(self, state: _State) -> tuple[bool, list[tuple[Ranges, _State]]]:
        accepts, moves = False, list[tuple[Ranges, _State]]()
        is_at_start = state.node == self._start and self._is_at_start
        pending, seen = [(state.node, False, state.ahead)], set()
        while pending:
            if (place := pending.pop()) in seen:
                continue
            seen.add(place)
            if len(seen) % 16 == 0:
                self._budget.spend()
            node, is_at_end, ahead = place
            needs, following = self._nodes[node]
            if isinstance(needs, Pattern) and needs.form.endswith("ahead"):
                ahead |= {(self._lookaround(needs, is_at_start=is_at_start), 0)}
            elif isinstance(needs, Pattern):
                number = self._numbers[needs, self._is_at_start]
                if not self._holds((number, dict(state.behind)[number])):
                    continue
            elif not isinstance(needs, str):
                after = _State(following[0], state.behind, ahead)
                if not is_at_end:
                    moves += self._moves(needs, after) if self._numbers else [(needs, after)]
                continue
            elif needs == "start" and not is_at_start:
                continue
            accepts |= needs == "accept" and all(map(self._holds, ahead))
            pending += [(each, is_at_end or needs == "end", ahead) for each in following]
        return accepts, moves

    def automaton(self, *, is_at_start: bool = True) -> Automaton:
        self._is_at_start = is_at_start
        behind = [
            (self._lookaround(needs, is_at_start=is_at_start), 0)
            for needs, _ in self._nodes
            if isinstance(needs, Pattern) and needs.form.endswith("behind")
        ]
        return explore(_State(self._start, _Places(behind), _Places()), self._look, self._budget)


def matching(pattern: Pattern, budget: Budget, *, is_wide: bool = False) -> Automaton:
    """The strings that the pattern finds a match in. Raises `ValueError` with the reason."""
    before = [] if Pattern("start") in in_turn(pattern)[:1] else [ANY_TEXT]
    return _Thompson(sequence(*before, pattern, ANY_TEXT), budget, is_wide=is_wide).automaton()


def spelling(text: str, budget: Budget) -> Automaton:
    """The strings that a pattern of our own matches from start to end."""
    return matching(read_pattern(f"^({text})$"), budget)


def unfolded(pattern: Pattern, budget: Budget) -> Automaton:
    """Compile a pattern whose branches share nodes, without walking it as a vast tree."""
    return _Thompson(pattern, budget, is_wide=False, cap=_CAPS[0]).automaton()
