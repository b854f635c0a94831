"""Tiny random BERTs, and the files that sentence-transformers saves around a model."""

import string

import numpy as np

from tests.models.checkpoints import write_json, write_safetensors

WIDTH = 64
_MARKERS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_LETTERS = string.ascii_letters + "é"
_VOCABULARY = [*_MARKERS, *_LETTERS, *(f"##{letter}" for letter in _LETTERS), *":.,"]


def write_bert(folder, *, ranks=False, **config):
    """Each letter is a token. Other keywords go into config.json."""
    folder.mkdir(parents=True)
    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 2, "vocab_size": len(_VOCABULARY)}
    kind = {"architectures": ["BertModel"], "model_type": "bert", "max_position_embeddings": 64}
    if ranks:
        kind |= {"architectures": ["BertForSequenceClassification"], "id2label": {"0": "LABEL_0"}}
    write_json(folder / "config.json", sizes | kind | config)
    write_json(folder / "tokenizer.json", _word_piece())
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "BertTokenizer"})

    random = np.random.RandomState(0)
    tables = {"word": len(_VOCABULARY), "position": 64, "token_type": 2}
    tensors = {
        f"embeddings.{name}_embeddings.weight": random.normal(0, 1, (rows, WIDTH))
        for name, rows in tables.items()
    }
    inner = [f"attention.self.{name}" for name in ("query", "key", "value")]
    inner += ["attention.output.dense", "intermediate.dense", "output.dense"]
    for name in [*(f"encoder.layer.0.{name}" for name in inner), "pooler.dense"]:
        tensors[f"{name}.weight"] = random.normal(0, 0.15, (WIDTH, WIDTH))
        tensors[f"{name}.bias"] = random.normal(0, 0.1, WIDTH)
    for name in ("embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"):
        tensors[f"{name}.LayerNorm.weight"] = random.normal(1, 0.1, WIDTH)
        tensors[f"{name}.LayerNorm.bias"] = random.normal(0, 0.1, WIDTH)
    if ranks:
        tensors = {f"bert.{name}": values for name, values in tensors.items()}
        tensors["classifier.weight"] = random.normal(0, 0.3, (1, WIDTH))
        tensors["classifier.bias"] = np.zeros(1)
    write_safetensors(folder / "model.safetensors", tensors)
    return folder


def _word_piece():
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    normalizer = {"clean_text": True, "handle_chinese_chars": True, "lowercase": True}
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": id, "content": text, "special": True, **flags}
            for id, text in enumerate(_MARKERS)
        ],
        "normalizer": {"type": "BertNormalizer", "strip_accents": None, **normalizer},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {text: id for id, text in enumerate(_VOCABULARY)},
        },
    }


def pooling(mode="mean", **settings):
    settings |= {"pooling_mode": mode} if mode else {}
    return "Pooling", {"word_embedding_dimension": WIDTH, **settings}


def dense(inputs, outputs, activation="Tanh", **settings):
    sizes = {"in_features": inputs, "out_features": outputs, "bias": True}
    return "Dense", sizes | {"activation_function": f"torch.nn.{activation}", **settings}


NORMALIZE = "Normalize", None


def dense_weights(settings):
    random = np.random.RandomState(settings["in_features"])
    shape = settings["out_features"], settings["in_features"]
    bias = {"linear.bias": random.normal(0, 0.3, shape[0])} if settings["bias"] else {}
    return {"linear.weight": random.normal(0, 0.2, shape), **bias}


def add_modules(folder, *modules, transformer=None, **model):
    """Other keywords go into config_sentence_transformers.json."""
    listed = []
    for place, (kind, settings) in enumerate([("Transformer", None), *modules]):
        path = f"{place}_{kind}" if place else ""
        name = f"sentence_transformers.models.{kind}"
        listed.append({"idx": place, "name": str(place), "path": path, "type": name})
        if settings is not None:
            (folder / path).mkdir(exist_ok=True)
            write_json(folder / path / "config.json", settings)
        if kind == "Dense":
            write_safetensors(folder / path / "model.safetensors", dense_weights(settings))
    write_json(folder / "modules.json", listed)
    write_json(folder / "sentence_bert_config.json", transformer or {})
    write_json(folder / "config_sentence_transformers.json", model)
    return folder
