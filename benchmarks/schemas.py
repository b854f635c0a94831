"""How much of guidance-ai/jsonschemabench we enforce, and how fast we compile it.

The model is blank, and its vocabulary holds each instance as one token. An instance is admitted if
the grammar lets that token through, and then the end token.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from benchmarks.figures import table
from llamarunner import OptionError, sync

SETS = "Glaiveai2K Github_trivial Github_easy Github_medium Github_hard Kubernetes Snowplow"
SETS += " WashingtonPost JsonSchemaStore"
END = 0
WIDTH = 32


def _write_model(path: Path, texts: list[str]) -> dict[str, int]:
    """Gives each text's token."""
    visible, spare = {*range(33, 127), *range(161, 173), *range(174, 256)}, iter(range(256, 512))
    alphabet = [chr(byte if byte in visible else next(spare)) for byte in range(256)]
    spelled = {text: "".join(alphabet[byte] for byte in text.encode()) for text in texts}
    tokens = list(dict.fromkeys(["<|end|>", *alphabet, "ab", *spelled.values()]))
    writer = gguf.GGUFWriter(path, "llama")
    settings = {"embedding_length": WIDTH, "feed_forward_length": WIDTH, "context_length": 64}
    settings |= {"block_count": 1, "head_count": 1, "bos_token_id": END, "eos_token_id": END}
    for key, value in settings.items():
        getattr(writer, f"add_{key}")(value)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL] + [gguf.TokenType.NORMAL] * (len(tokens) - 1))
    writer.add_token_merges(["a b"])
    writer.add_tensor("token_embd.weight", np.zeros((len(tokens), WIDTH), np.float32))
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((WIDTH, WIDTH), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    places = {token: at for at, token in enumerate(tokens)}
    return {text: places[token] for text, token in spelled.items()}


def _said(runner: sync.LlamaRunner, schema: Any, biases: dict[int, int], **more: Any) -> Any:
    pull = [{"token": token, "bias": bias} for token, bias in biases.items()]
    samplers = [{"type": "logit-bias", "logitBias": pull}, {"type": "top-k", "topK": 1}]
    options: Any = {"prompt": [1], "jsonSchema": schema, "samplers": samplers} | more
    _, *chunks = runner.createGenerationStream(options)
    return "".join(chunk.piece for chunk in chunks), chunks[-1].finishReason


def _measure(path: Path, model: Path, counts: Counter[str], times: list[float]) -> None:
    case = json.loads(path.read_text())
    tests = {json.dumps(t["data"], ensure_ascii=False): t["valid"] for t in case.get("tests", ())}
    tokens = _write_model(model, list(tests))
    counts["schemas"] += 1
    with sync.load(model.read_bytes(), {"context": {"nThreads": 1}}) as runner:
        started = time.process_time()
        try:
            _said(runner, case["schema"], {}, maxGeneratedTokens=0, jsonLayout="free")
        except OptionError:
            return
        times.append(1000 * (time.process_time() - started))
        for text, is_valid in tests.items():
            biases = {END: 200, tokens[text]: 100}
            said = _said(runner, case["schema"], biases, maxGeneratedTokens=2, jsonLayout="free")
            counts["valid" if is_valid else "invalid"] += 1
            if (said == (text, "eos")) == is_valid:
                counts["admitted" if is_valid else "rejected"] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the repository's maskbench/data")
    parser.add_argument("--size", type=int, default=150, help="schemas from each set")
    options = parser.parse_args()

    counts, times = Counter[str](), list[float]()
    with tempfile.TemporaryDirectory() as folder:
        for name in SETS.split():
            paths = sorted(options.data.glob(f"{name}---*.json"))
            for path in random.Random(f"0{name}").sample(paths, min(options.size, len(paths))):
                _measure(path, Path(folder, "model.gguf"), counts, times)
    shares = {
        "Schemas accepted": (len(times), counts["schemas"]),
        "Valid instances admitted": (counts["admitted"], counts["valid"]),
        "Invalid instances rejected": (counts["rejected"], counts["invalid"]),
    }
    cells = [f"{part / whole:.1%} of {whole:,}" for part, whole in shares.values()]
    cells += [f"{np.percentile(times, rank):.0f}" for rank in (50, 99)]
    print(table([*shares, "Median compile, ms", "99th percentile, ms"], [cells]))


if __name__ == "__main__":
    main()
