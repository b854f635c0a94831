"""What sentence-transformers does around a model, to embed or to rerank."""

from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from .._sources import WEIGHTS, ModelFiles
from ._reading import (
    DamagedError,
    Metadata,
    Size,
    UnsupportedError,
    checked,
    parse_json,
    read_json,
    read_optional_json,
    setting,
)
from ._tokenizer_config import TokenizerConfig

_T = TypeVar("_T")

_MODEL_FILE = "config_sentence_transformers.json"
_ACTIVATIONS = ("Identity", "Tanh", "Sigmoid", "ReLU", "GELU")
# Whether each way of comparing vectors depends on their lengths.
_SIMILARITIES = {"cosine": False} | dict.fromkeys(
    ("dot", "dot_product", "euclidean", "manhattan"), True
)
# Each mode under its older name, in the order in which their vectors are joined.
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
# gguf.PoolingType, which is slow to import.
_POOLING_TYPES = {"mean": 1, "cls": 2, "lasttoken": 3}
_RANK = 4
# The engine has their heads, but its converter does not mark them as rerankers.
_UNMARKED_RERANKERS = ("modernbert", "roberta", "xlm-roberta")
_HARMLESS_ARGUMENTS = {"attn_implementation", "dtype", "torch_dtype", "trust_remote_code"}
_HARMLESS_ARGUMENTS |= {"add_pooling_layer", "model_max_length", "padding_side", "use_cache"}


class Module(Struct):
    """An entry of modules.json."""

    type: str
    path: str = ""

    @property
    def kind(self) -> str:
        """Code from elsewhere keeps its whole name, since it may do anything."""
        is_standard = self.type.startswith("sentence_transformers.")
        return self.type.rpartition(".")[2] if is_standard else self.type

    @property
    def files(self) -> list[str]:
        return [f"{self.path}/config.json", f"{self.path}/{WEIGHTS}"] if self.path else []


class _Model(Struct):
    model_type: str = "SentenceTransformer"
    prompts: dict[str, str | None] = {}
    default_prompt_name: str | None = None
    truncate_dim: Size | None = None
    activation_fn: str | None = None
    similarity_fn_name: str | None = None


class _Transformer(Struct):
    max_seq_length: Size | None = None
    do_lower_case: bool | None = None
    modality_config: dict[str, Any] = {}


class _Pooling(Struct):
    pooling_mode: str | list[str] | None = None
    include_prompt: bool = True


class _Step(Struct):
    module_input_name: str = "sentence_embedding"
    module_output_name: str | None = None


class Dense(Struct):
    in_features: Size
    out_features: Size
    bias: bool = True
    activation_function: str = "torch.nn.Tanh"
    use_residual: bool = False

    @property
    def is_linear(self) -> bool:
        is_identity = self.activation_function.endswith(".Identity")
        return is_identity and not (self.bias or self.use_residual)


class _Classifier(Struct):
    architectures: list[str] | None = None
    id2label: dict[str, Any] | None = None
    sentence_transformers: dict[str, Any] = {}
    sbert_ce_default_activation_function: str | None = None


def read_modules(source: ModelFiles) -> list[Module]:
    if "modules.json" not in source.files:
        return []
    return read_json(source.fetch(["modules.json"]) / "modules.json", list[Module])


class Pipeline:
    """`files` are those that the repository has: a module's path may point anywhere."""

    def __init__(self, folder: Path, files: list[str], modules: list[Module]) -> None:
        self._folder = folder
        self._files = files
        self._modules = modules
        # sentence-transformers reads neither file without modules.json.
        own = sorted(name for name in files if name.startswith("sentence_") and "/" not in name)
        self._file = min(own, key=lambda name: "_bert_" not in name, default="")
        self._given = self._read(self._file, dict[str, Any]) if own and modules else {}
        self.transformer = checked(self._given, _Transformer, self._file)
        self._model = read_optional_json(folder / _MODEL_FILE, _Model) if modules else _Model()

    def describe(
        self, found: Metadata, config: dict[str, Any], tokenizer: TokenizerConfig, *, dense: bool
    ) -> None:
        """Without `dense`, the dense layers are left to the converter."""
        classifier = checked(config, _Classifier, "config.json")
        architecture = (classifier.architectures or [""])[0]
        ranks = architecture.endswith("ForSequenceClassification")
        ranks &= len(classifier.id2label or ()) == 1 and len(self._modules) < 2
        self._check_modules(ranks)
        self._describe_input(found, config, tokenizer)
        if ranks:
            if config.get("model_type") in _UNMARKED_RERANKERS:
                found.keys["{arch}.pooling_type"] = _RANK
            self._describe_score(found, classifier)
        elif self._modules:
            parts = self._describe_pooling(found)
            width = config.get("hidden_size", config.get("dim"))
            self._describe_layers(found, parts * width if isinstance(width, int) else None, dense)
            if self._model.truncate_dim:
                found.ours["maxWidth"] = self._model.truncate_dim
            if self._lengths_matter():
                found.ours["normalizes"] = False

    def pooling(self) -> tuple[list[str], bool]:
        """The modes, and whether they take in the prompt's tokens."""
        file = f"{self._modules[1].path}/config.json"
        given = self._read(file, dict[str, Any])
        pooling = checked(given, _Pooling, file)
        flagged = [mode for flag, mode in _POOLING_FLAGS.items() if given.get(flag)]
        stated = pooling.pooling_mode or flagged or "mean"
        modes = [stated] if isinstance(stated, str) else stated
        if len({*modes} & {*_POOLING_FLAGS.values()}) < len(modes):
            raise UnsupportedError(setting(file, "pooling_mode", stated))
        return modes, pooling.include_prompt

    def dense_layers(self) -> dict[str, Dense]:
        """By their folders."""
        paths = [module.path for module in self._modules if module.kind == "Dense"]
        return {path: self._read(f"{path}/config.json", Dense) for path in paths}

    def _read(self, name: str, shape: type[_T]) -> _T:
        if name not in self._files:
            raise DamagedError(f"it lacks {name}, which modules.json names")
        return parse_json((self._folder / name).read_bytes(), shape, name)

    def _check_modules(self, ranks: bool) -> None:
        if self._model.model_type not in ("SentenceTransformer", ranks and "CrossEncoder"):
            raise UnsupportedError(setting(_MODEL_FILE, "model_type", self._model.model_type))
        expected: list[tuple[str, ...]] = [("Transformer",), ("Pooling",)]
        expected += [("Dense", "Normalize", "Dropout")] * len(self._modules)
        for place, (module, kinds) in enumerate(zip(self._modules, expected, strict=False)):
            if module.kind not in kinds or (place == 0 and module.path):
                raise UnsupportedError(
                    f"the module {module.kind} in '{module.path}', at that place in modules.json,"
                )
        if len(self._modules) == 1 and not ranks:
            raise UnsupportedError("a modules.json without a Pooling module")

    def _describe_input(
        self, found: Metadata, config: dict[str, Any], tokenizer: TokenizerConfig
    ) -> None:
        if "message" in self.transformer.modality_config:  # Texts go through the chat template.
            raise UnsupportedError(f"the message entry of modality_config in {self._file}")
        arguments: dict[str, Any] = {}
        for key, value in self._given.items():
            if value and key.endswith(("_args", "_kwargs")):
                arguments |= checked(value, dict[str, Any], self._file)
                if others := sorted(arguments.keys() - _HARMLESS_ARGUMENTS):
                    raise UnsupportedError(f"{others[0]} in {key} of {self._file}")
        longest = (
            checked(arguments.get("model_max_length") or 0, int, self._file)
            or self.transformer.max_seq_length
            or tokenizer.options.model_max_length
        )
        trained = config.get("max_position_embeddings")
        if longest and 1 <= longest < (trained if isinstance(trained, int) else 2**31):
            found.ours["maxTokens"] = int(longest)
        if tokenizer.cuts_start:
            found.ours["cutsStart"] = True

        prompts, default = self._model.prompts, self._model.default_prompt_name
        if default and default not in prompts:
            raise DamagedError(
                f"{setting(_MODEL_FILE, 'default_prompt_name', default)} names no prompt"
            )
        if prompts:
            found.ours["prompts"] = {name: text or "" for name, text in prompts.items()}
        if default:
            found.ours["defaultPromptName"] = default

    def _describe_score(self, found: Metadata, config: _Classifier) -> None:
        for file, key, name in (
            (_MODEL_FILE, "activation_fn", self._model.activation_fn),
            ("config.json", "activation_fn", config.sentence_transformers.get("activation_fn")),
            (
                "config.json",
                "sbert_ce_default_activation_function",
                config.sbert_ce_default_activation_function,
            ),
        ):
            if name:
                if (activation := _activation(file, key, str(name))) != "Identity":
                    found.ours["scoreActivation"] = activation
                return

    def _lengths_matter(self) -> bool:
        """Whether scaling the vectors to length 1 would change which are the most similar."""
        if (name := self._model.similarity_fn_name or "cosine") not in _SIMILARITIES:
            raise UnsupportedError(setting(_MODEL_FILE, "similarity_fn_name", name))
        kinds = [module.kind for module in self._modules if module.kind != "Dropout"]
        return _SIMILARITIES[name] and kinds[-1] != "Normalize"

    def _describe_pooling(self, found: Metadata) -> int:
        """Returns how many vectors it joins."""
        modes, includes_prompt = self.pooling()
        found.keys["{arch}.pooling_type"] = _POOLING_TYPES.get(modes[0], _POOLING_TYPES["mean"])
        if len(modes) > 1 or modes[0] not in _POOLING_TYPES:
            found.ours["pooling"] = modes
        if not includes_prompt:
            found.ours["poolsPrompt"] = False
        return len(modes)

    def _describe_layers(self, found: Metadata, width: int | None, dense: bool) -> None:
        """A Normalize that comes last is left to the `normalize` option's default."""
        layers, normalizes = self.dense_layers(), False
        for module in self._modules[2:]:
            file = f"{module.path}/config.json"
            step = self._read(file, _Step) if file in self._files else _Step()
            for key in ("module_input_name", "module_output_name"):
                if (name := getattr(step, key)) not in (None, "sentence_embedding"):
                    raise UnsupportedError(setting(file, key, name))
            normalizes |= module.kind == "Normalize"
            if module.kind != "Dense" or not dense:
                continue
            layer = layers[module.path]
            if layer.use_residual:
                raise UnsupportedError(setting(file, "use_residual", True))
            if width not in (None, layer.in_features):
                raise DamagedError(
                    f"{setting(file, 'in_features', layer.in_features)} should be {width}"
                )
            activation = _activation(file, "activation_function", layer.activation_function)
            described = found.ours.setdefault("layers", [])
            found.keys[f"llamarunner.dense.{len(described)}"] = self._rows(module.path, layer)
            described.append({"activation": activation, "normalizesInput": normalizes})
            width, normalizes = layer.out_features, False

    def _rows(self, path: str, layer: Dense) -> list[float]:
        """For each output, its weights and then its bias."""
        import numpy as np

        from ._safetensors import read_tensors

        if (file := f"{path}/{WEIGHTS}") not in self._files:
            raise UnsupportedError(f"a Dense module in modules.json without {file}")
        stored = {tensor.name: tensor for tensor in read_tensors([self._folder / file])}
        rows = np.zeros((layer.out_features, 0), np.float32)
        shapes = {"weight": (layer.out_features, layer.in_features), "bias": (layer.out_features,)}
        for kind, shape in shapes.items():
            values = np.zeros(layer.out_features, np.float32)
            if kind == "weight" or layer.bias:
                tensor = stored.get(f"linear.{kind}")
                if tensor is None or tensor.shape != shape:
                    raise DamagedError(f"{file} lacks a linear.{kind} of shape {shape}")
                tensor.check()
                [values] = tensor.blocks(layer.out_features)
            rows = np.column_stack([rows, values])
        if not np.isfinite(rows).all():
            raise DamagedError(f"{file} holds NaN or infinity")
        return list(rows.ravel().tolist())


def _activation(file: str, key: str, name: str) -> str:
    if not name.startswith("torch.") or (kind := name.rpartition(".")[2]) not in _ACTIVATIONS:
        raise UnsupportedError(setting(file, key, name))
    return kind
