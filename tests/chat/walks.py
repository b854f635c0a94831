"""Texts drawn at random from a compiled table, with a liking for the ends of each range."""

import functools
import json
import re

_WORD = re.compile(r'"[^"]*"|\[[^\]]*\]|n\d+|\{[\d,]+\}|[()|?*+]')
_COUNTS = {"?": (0, 1), "*": (0, 30), "+": (1, 30)}


class DeadEndError(Exception):
    """Only a repeated item or key was drawn."""


class Walker:
    def __init__(self, table, rng):
        self._table = json.loads(table)
        self._rng = rng
        lines = self._table["numbers"].splitlines()
        self._rules = {n: _WORD.findall(body) for n, body in (x.split(" ::= ") for x in lines)}
        self._distances = functools.cache(self._distances)

    def draw(self):
        return self._value(self._table["start"], 0)

    def _between(self, low, high):
        return self._rng.choice([low, high, self._rng.randint(low, high)])

    def _number(self, words):
        """Takes one choice's words off the list."""
        options = [[]]
        while words and (word := words.pop(0)) != ")":
            if word == "|":
                options.append([])
            elif word[0] in "?*+{":
                counts = _COUNTS.get(word) or tuple(map(int, word[1:-1].split(",")))
                item, times = options[-1].pop(), self._between(counts[0], counts[-1])
                options[-1] += [item] * times
            elif word == "(":
                options[-1].append(functools.partial(str, self._number(words)))
            else:
                options[-1].append(functools.partial(self._word, word))
        return "".join(item() for item in self._rng.choice(options))

    def _word(self, word):
        if word[0] == "[":
            return self._rng.choice(re.findall(word, "0123456789eE+-"))
        return word[1:-1] if word[0] == '"' else self._number(self._rules[word].copy())

    def _distances(self, index):
        """From each state that can still finish, the fewest characters that it needs."""
        automaton = self._table["automata"][index]
        sources = {}
        for state, edges in enumerate(automaton["edges"]):
            for target in edges[1::2]:
                sources.setdefault(target, []).append(state)
        pending = automaton["accepting"].copy()
        distances = dict.fromkeys(pending, 0)
        for target in pending:
            for state in sources.get(target, ()):
                if state not in distances:
                    distances[state] = distances[target] + 1
                    pending.append(state)
        return distances

    def _text(self, form):
        automaton, distances = self._table["automata"][form["text"]], self._distances(form["text"])
        state, text, most = 0, "", form.get("most", 400)
        wanted = max(form["least"], self._rng.choice([0, 3, 12, 30, 90]))
        while True:
            edges = automaton["edges"][state]
            pairs = zip(edges[::2], edges[1::2], strict=True)
            moves = [(held, to) for held, to in pairs if distances.get(to, most) < most - len(text)]
            if distances[state] == 0 and (len(text) >= wanted or not moves):
                if len(text) < form["least"]:
                    raise DeadEndError
                return text
            if len(text) > wanted + 30:
                moves = [move for move in moves if distances[move[1]] < distances[state]]
            held, state = self._rng.choice(moves)
            ranges = automaton["sets"][held]
            at = 2 * self._rng.randrange(len(ranges) // 2)
            low, high = ranges[at : at + 2]
            is_plain = low < 127 and self._rng.random() < 0.8
            text += chr(self._between(low, min(high, 126) if is_plain else high))

    def _value(self, index, depth):
        forms = self._table["values"][index]
        leaves = [form for form in forms if "members" not in form]
        form = self._rng.choice(leaves if leaves and depth > 2 else forms)
        if "constant" in form:
            return form["constant"]
        if "number" in form:
            return self._word(form["number"])
        if "words" in form or "text" in form:
            return json.dumps(
                self._text(form) if "text" in form else self._rng.choice(form["words"])
            )
        count = min(form.get("most", 9), form.get("least", 0) + self._rng.randint(0, 2))
        return (self._array if "array" in form else self._object)(form, count, depth + 1)

    def _array(self, form, count, depth):
        places = [*form["array"], *[each["value"] for each in form["others"]] * count][:count]
        items = [self._value(place, depth) for place in places]
        values = [json.loads(item, parse_int=float) for item in items]
        if form["unique"] and len(set(map(repr, values))) < len(values):
            raise DeadEndError
        return f"[{', '.join(items)}]"

    def _object(self, form, count, depth):
        chosen = [m for m in form["members"] if m.get("required") or self._rng.random() < 0.5]
        pairs = [(json.dumps(each["key"]), each["value"]) for each in chosen]
        for each in self._rng.choices(form["others"], k=count) if form["others"] else ():
            pairs.append((self._value(each["key"], depth), each["value"]))
        if len(dict(pairs)) < len(pairs):
            raise DeadEndError
        return "{" + ", ".join(f"{key}: {self._value(v, depth)}" for key, v in pairs) + "}"
