"""Ordinary text that every Python has: its language reference."""

import random
from pydoc_data.topics import topics


def passages(count: int, shortest: int, longest: int) -> list[str]:
    """Lengths are in words."""
    # A table's rule is one word, but up to a hundred tokens.
    words = [word for word in " ".join(topics.values()).split() if any(map(str.isalnum, word))]
    starts = random.sample(range(len(words) - longest), count)
    return [" ".join(words[start : start + random.randint(shortest, longest)]) for start in starts]
