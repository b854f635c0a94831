import subprocess
import sys
from pathlib import Path

import gguf

ROOT = Path(__file__).parents[2]


def python(code, *arguments):
    """Starts `code` in a new interpreter, with `resolve_model` and `sys` imported."""
    code = f"import sys\nfrom llamarunner._models import resolve_model\n{code}"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, cwd=ROOT, stdout=pipe, stderr=pipe, text=True, errors="replace"
    )


def metadata(path):
    return {key: field.contents() for key, field in gguf.GGUFReader(path).fields.items()}


def tensor_types(path):
    return {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}


def matrix_type(path):
    return tensor_types(path)["blk.0.attn_q.weight"]


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


async def greedy_tokens(runner, prompt, count, **options):
    """The prompt's tokens and the next `count`, whether or not one of them ends generation."""
    options |= {"prompt": prompt, "maxGeneratedTokens": count, "stopOnEndOfGenerationTokens": False}
    tokens = {"prompt": [], "generation": []}
    async with runner.createGenerationStream(options) as stream:
        async for chunk in stream:
            tokens[chunk.phase] += chunk.tokens
    return tokens["prompt"], tokens["generation"]
