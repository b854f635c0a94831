"""A prompt as `echo` gives it back, with the scores by which lm-eval compares answers."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import anyio.to_thread
import numpy as np
from numpy.typing import NDArray

from ..._errors import refusal
from ..._runner.runner import LlamaRunner
from ...types import LlamaScoredToken, LlamaTokenLogprobs

# The logits of so many positions are in memory at once. The prefix cache joins the blocks.
_BLOCK = 64
MOST_SCORES = 2**18
"""In one reply, counting each token's rivals."""

_Scores = list[tuple[int, float]]


def _scores(rows: NDArray[np.float32], chosen: list[int], rivals: int) -> list[_Scores]:
    """For each row, its chosen token and then the likeliest."""
    found = []
    for row, token in zip(rows, chosen, strict=True):
        total = row.max() + np.log(np.exp(row - row.max()).sum(dtype=np.float64))
        best = np.argpartition(-row, min(rivals, len(row) - 1))[:rivals]
        ranked = [token, *best[np.argsort(-row[best])].tolist()]
        found.append([(each, float(row[each] - total)) for each in ranked])
    return found


async def _entries(runner: LlamaRunner, scores: list[_Scores]) -> list[LlamaTokenLogprobs]:
    pieces = iter(await runner.tokenPieces([token for row in scores for token, _ in row]))

    def fields(token: int, logprob: float) -> dict[str, Any]:
        piece = next(pieces)
        text = piece.decode(errors="replace")
        return {"token": token, "piece": text, "utf8": list(piece), "logprob": logprob}

    return [
        LlamaTokenLogprobs(**fields(*own), top=[LlamaScoredToken(**fields(*each)) for each in top])
        for own, *top in scores
    ]


@dataclass
class Echo:
    runner: LlamaRunner
    lora: Any
    rivals: int | None
    text: str = ""
    first_piece: str = ""
    """Nothing comes before the first token, so it has no score."""
    entries: list[LlamaTokenLogprobs] = field(default_factory=list)

    @property
    def score_count(self) -> int:
        return len(self.entries) * (1 + (self.rivals or 0))

    async def read(self, prompt: str | list[int], most_scores: int) -> None:
        runner = self.runner
        tokens = await runner.tokenize(prompt) if isinstance(prompt, str) else prompt
        self.text = prompt if isinstance(prompt, str) else await runner.detokenize(prompt)
        if self.rivals is None:
            return
        if len(tokens) * (1 + self.rivals) > most_scores:
            raise refusal("echo", f"asks for more than {MOST_SCORES:,} scores; send fewer prompts")
        self.first_piece = await runner.detokenize(tokens[:1])
        for first in range(0, len(tokens) - 1, _BLOCK):
            chosen = tokens[first + 1 : first + 1 + _BLOCK]
            options: Any = {"prompt": tokens[: first + len(chosen)], "lora": self.lora}
            rows = await runner.evaluate(options | {"output": "all-logits", "fromPosition": first})
            scores = await anyio.to_thread.run_sync(partial(_scores, rows, chosen, self.rivals))
            self.entries += await _entries(runner, scores)

    async def ending(self, tokens: list[int], ends: list[int]) -> list[LlamaTokenLogprobs]:
        """The likeliest of the tokens that end a text, which a stream leaves out.

        lm-eval drops the last entry, as that of the generated token. Without this one, it would
        lose the end of the answer that it is scoring.
        """
        if self.rivals is None or not ends:
            return []
        row = await self.runner.evaluate({"prompt": tokens, "lora": self.lora})
        likeliest = ends[int(row[ends].argmax())]
        return await _entries(self.runner, _scores(row[None], [likeliest], self.rivals))
