"""What a repository says besides its shapes and its vocabulary, for both converters.

Each setting that changes answers becomes metadata, which is written over the converter's own, or
is refused. Only small files are read, so a refusal comes before the weights are downloaded.
"""

import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from .._sources import ModelFiles
from . import _families, _generation, _sentence, _tied_head
from ._reading import Metadata, read_json, read_optional_json
from ._tokenizer_config import TokenizerConfig

# For what GGUF has no keys of its own. csrc/model/published_settings.cpp reads it.
_OUR_KEY = "llamarunner.settings"
# Version 2 wrote the last two as well, but for fewer families.
_NEW_IN_VERSION_3 = {"normalizes", _generation.LENGTH_KEY}
_NEW_IN_VERSION_3 |= {"{arch}.context_length", "{arch}.rope.scaling.attn_factor"}
_FILES = re.compile(
    r"(config|generation_config|tokenizer|tokenizer_config|special_tokens_map|chat_template"
    r"|modules|config_sentence_transformers|sentence_[\w-]+_config)\.json"
    r"|(chat_template|additional_chat_templates/[^/]+)\.jinja"
)


class Settings:
    def __init__(self, source: ModelFiles) -> None:
        self._source = source
        self.modules = _sentence.read_modules(source)
        of_modules = {name for module in self.modules for name in module.files}
        self.files = [name for name in source.files if _FILES.fullmatch(name) or name in of_modules]

    @cached_property
    def folder(self) -> Path:
        return self._source.fetch(self.files)

    @cached_property
    def config(self) -> dict[str, Any]:
        return read_json(self.folder / "config.json", dict[str, Any])

    @cached_property
    def tokenizer(self) -> TokenizerConfig:
        return TokenizerConfig(self.folder)

    @cached_property
    def pipeline(self) -> _sentence.Pipeline:
        return _sentence.Pipeline(self.folder, self.files, self.modules)

    @cached_property
    def engine_has_dense_layers(self) -> bool:
        """EmbeddingGemma's are tensors of the engine's, so that other programs apply them too."""
        kinds = [module.kind for module in self.modules[1:4]]
        is_gemma = self.config.get("model_type") == "gemma3_text"
        if not (is_gemma and self.config.get("use_bidirectional_attention")):
            return False
        if kinds != ["Pooling", "Dense", "Dense"]:
            return False
        layers = self.pipeline.dense_layers()
        return (
            list(layers) == ["2_Dense", "3_Dense"]
            and all(layer.is_linear for layer in layers.values())
            and layers["3_Dense"].out_features == self.config.get("hidden_size")
            and self.pipeline.pooling()[0] == ["mean"]
        )

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """By GGUF key, in which `{arch}` stands for the architecture. Mostly it is empty."""
        found, config = Metadata(), self.config
        _families.describe(found, config)
        lowers = bool(self.pipeline.transformer.do_lower_case)
        self.tokenizer.describe(found, str(config.get("model_type")), lowers=lowers)
        if self.modules or _families.is_encoder(config):
            dense = not self.engine_has_dense_layers
            self.pipeline.describe(found, config, self.tokenizer, dense=dense)
        else:
            generation = read_optional_json(self.folder / "generation_config.json", dict[str, Any])
            _generation.describe(found, config, generation, self.tokenizer)
        return found.keys | ({_OUR_KEY: json.dumps(found.ours)} if found.ours else {})

    def are_known_to(self, version: int) -> bool:
        """False if that version of the converters may have missed one of this model's settings."""
        if version == 2:
            ours = json.loads(self.metadata.get(_OUR_KEY, "{}"))
            return _NEW_IN_VERSION_3.isdisjoint([*self.metadata, *ours])
        return (
            not self.metadata
            and self.tokenizer.is_known_to_version_1()
            and not (_tied_head.may_be_dropped(self.config) and _tied_head.is_stored(self._source))
        )
