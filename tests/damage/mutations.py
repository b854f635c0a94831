"""Seeded damage to a GGUF, mostly where the engine has to interpret it."""

import math
import random
import struct

import gguf

_EDGES = [0, 0, 1, 2, 3, 7, 255, 2**15, 2**20, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**63, 2**64 - 1]
_FLOATS = [0, -1, 1e-30, 1e30, -1e30, math.inf, math.nan]


def _places(entry):
    """The offset and array of each part of a key or of a tensor's row in the table."""
    offset = entry.offset
    for part in entry.parts:
        yield offset, part
        offset += part.nbytes


class Mutator:
    def __init__(self, path):
        reader = gguf.GGUFReader(path)
        self.data, self.header_size = path.read_bytes(), int(reader.data_offset)
        self.keys = [(name, [*_places(field)]) for name, field in reader.fields.items()]
        self.tokenizer = [each for each in self.keys if each[0].startswith("tokenizer.")]
        self.tensors = [(each.name, [*_places(each.field)]) for each in reader.tensors]

    def __call__(self, seed):
        """Returns the damaged bytes, and what was done to them."""
        chance, data = random.Random(seed), bytearray(self.data)
        changes = [self._change(data, chance) for _ in range(chance.choice([1, 1, 1, 2]))]
        if chance.random() < 0.02:
            del data[chance.randrange(chance.choice([self.header_size, len(data)])) :]
            changes.append(f"cut at {len(data)}")
        return bytes(data), ", ".join(changes)

    def _change(self, data, chance):
        kinds = {
            "value": 8,
            "key": 2,
            "vocabulary": 4,
            "tensor": 3,
            "type": 1,
            "bit": 1,
            "noise": 1,
        }
        [kind] = chance.choices([*kinds], [*kinds.values()])
        if kind == "bit":
            data[at := chance.randrange(self.header_size)] ^= 1 << chance.randrange(8)
            return f"a bit of byte {at}"
        if kind == "noise":
            at = chance.randrange(self.header_size, len(data) - 4096)
            data[at : at + 4096] = chance.choice([chance.randbytes(4096), b"\xff" * 4096])
            return f"noise at {at}"
        entries = {"vocabulary": self.tokenizer, "tensor": self.tensors, "type": self.tensors}
        name, places = chance.choice(entries.get(kind) or self.keys)
        if kind == "type":
            data[places[-2][0]] = chance.randrange(44)
            return f"{name} has type {data[places[-2][0]]}"
        candidates = {"value": places[3:] or places, "key": places[:5]}.get(kind, places)
        offset, part = chance.choice([each for each in candidates if each[1].size])
        index = chance.randrange(part.size)
        value = _another(part.flat[index].item(), part.itemsize, chance)
        at = offset + index * part.itemsize
        data[at : at + part.itemsize] = value
        return f"{name} has {value.hex()} at +{at - places[0][0]}"


def _another(value, size, chance):
    if isinstance(value, float):
        return struct.pack("<f" if size == 4 else "<d", chance.choice(_FLOATS))
    near = [value + 1, value - 1, value * 2, value // 2, value ^ 1 << chance.randrange(8 * size)]
    value = chance.choice(chance.choice([near, near[-1:] if size == 1 else _EDGES]))
    return (value % 256**size).to_bytes(size, "little")
