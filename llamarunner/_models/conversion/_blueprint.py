"""What an architecture asks of the writer: metadata, and where each tensor comes from."""

import re
from dataclasses import dataclass, field

import gguf

from ._reading import DamagedError, UnsupportedError
from ._safetensors import Floats, StoredTensor
from ._tied_head import HEAD, has_own_head


@dataclass(frozen=True)
class TensorSpec:
    source: str
    target: str
    shape: tuple[int, ...]
    full_precision: bool = False
    """Keep a matrix as F32. Vectors always are."""
    rotary_head_size: int | None = None
    """Set for query and key projections, whose rows the engine orders differently."""
    segment_table: str | None = None
    """Follow the rows with a copy of them, moved from this tensor's first row to its second."""

    @property
    def target_shape(self) -> tuple[int, ...]:
        return (2 * self.shape[0], *self.shape[1:]) if self.segment_table else self.shape

    @property
    def is_reducible(self) -> bool:
        return len(self.shape) > 1 and not self.full_precision


@dataclass
class Blueprint:
    writer: gguf.GGUFWriter
    """Holds the metadata, and has no file yet."""
    ignored: str
    """A pattern for the stored tensors that play no part in inference."""
    optional_prefix: str = ""
    tensors: list[TensorSpec] = field(default_factory=list)
    tied: TensorSpec | None = None
    """The head of a model with tied embeddings, which is written only if it has its own values."""
    computed: dict[str, Floats] = field(default_factory=dict)

    def add_weight(
        self,
        source: str,
        target: str,
        shape: tuple[int, ...],
        *,
        bias: bool = False,
        full_precision: bool = False,
        rotary_head_size: int | None = None,
    ) -> None:
        shapes = {"weight": shape, "bias": shape[:1]} if bias else {"weight": shape}
        self.tensors += [
            TensorSpec(
                f"{source}.{kind}", f"{target}.{kind}", size, full_precision, rotary_head_size
            )
            for kind, size in shapes.items()
        ]

    def bind(self, stored: list[StoredTensor]) -> list[tuple[TensorSpec, StoredTensor]]:
        """Pairs each expected tensor with its data. Missing, misshapen or extra ones are errors."""
        unused = {tensor.name.removeprefix(self.optional_prefix): tensor for tensor in stored}
        specs = self.tensors
        if self.tied and has_own_head(stored):
            specs = [*specs, self.tied]
        elif self.tied and HEAD in unused:  # Either name may be the one that was saved.
            table = next(spec for spec in specs if spec.target == "token_embd.weight")
            unused.setdefault(table.source, unused.pop(HEAD))
        pairs = []
        for spec in specs:
            tensor = unused.pop(spec.source, None)
            if tensor is None:
                raise DamagedError(f"the weights lack {spec.source}")
            tensor.check()
            if tensor.shape != spec.shape:
                raise DamagedError(
                    f"{tensor.name} has shape {tensor.shape}, but config.json implies {spec.shape}"
                )
            pairs.append((spec, tensor))
        for name in unused:
            if not re.fullmatch(self.ignored, name):
                raise UnsupportedError(f"the tensor {name}")
        return pairs
