"""A stored output head beside tied embeddings. If the two differ, transformers uses the head."""

from typing import TYPE_CHECKING, Any

from .._sources import WEIGHTS, WEIGHTS_INDEX, ModelFiles
from ._reading import weight_map

if TYPE_CHECKING:
    from ._safetensors import StoredTensor

HEAD = "lm_head.weight"
# The engine has no place for a head in these, which are tied unless they say otherwise.
ALWAYS_TIED = ("cohere", "cohere2", "gemma", "gemma2")
# llama.cpp's converter has always kept their stored heads.
_NEVER_DROPPED = ("granite", "granitemoe", "mistral", "phi3", "qwen2", "qwen3")
_ROWS_AT_ONCE = 256


def has_own_head(stored: "list[StoredTensor]") -> bool:
    head = next((tensor for tensor in stored if tensor.name == HEAD), None)
    table = next((each for each in stored if each.name.endswith(".embed_tokens.weight")), None)
    if head is None or table is None or not (head.is_float and table.is_float):
        return False
    if head.shape != table.shape:
        return True
    head.check()
    table.check()
    pairs = zip(head.blocks(_ROWS_AT_ONCE), table.blocks(_ROWS_AT_ONCE), strict=True)
    return any((ours != theirs).any() for ours, theirs in pairs)


def may_be_dropped(config: dict[str, Any]) -> bool:
    kind = config.get("model_type")
    is_tied = bool(config.get("tie_word_embeddings"))
    return kind in ALWAYS_TIED or (is_tied and kind not in _NEVER_DROPPED)


def is_stored(source: ModelFiles) -> bool:
    """Downloads no weights."""
    if WEIGHTS not in source.files and WEIGHTS_INDEX in source.files:
        return HEAD in weight_map(source)
    if (names := source.remote_tensor_names(WEIGHTS)) is None:
        from ._safetensors import read_tensors

        names = [tensor.name for tensor in read_tensors([source.fetch([WEIGHTS]) / WEIGHTS])]
    return HEAD in names
