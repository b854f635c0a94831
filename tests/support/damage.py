"""Seeded damage to files, for fuzzing their readers."""


def mutated(rng, data, pieces):
    """`pieces` mean something in the format."""
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        at = rng.randint(0, len(data))
        end = at + rng.choice([0, 0, 1, 1, 2, 5, 20, 200])
        piece = rng.choice([rng.choice(pieces), rng.choice(pieces), rng.randbytes(1), data[at:end]])
        times = rng.choice([0, *[1] * 12, 2, 3, 60, 20_000 // max(len(piece), 1)])
        data = data[:at] + piece * times + data[end:]
    return data
