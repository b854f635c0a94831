"""`choose`: how likely the model is to answer with each label, and then to end its turn.

Each label is put through the chat template as the assistant's answer, so it is scored with the
spacing, markers and tokens that the model was trained on. The texts differ only at their ends, and
the prefix cache has the rest read once.

Models lean towards the label that is listed first, small ones so much that it decides the answer.
So the labels are listed forwards and backwards, and the two scores are averaged.
"""

import math
import statistics
from array import array
from collections.abc import Sequence
from typing import Any, cast

from .._errors import ContextOverflowError, refusal
from .._options.messages import as_parts
from .._options.rules import List, Text
from ..types import LlamaEvaluateOptions, LlamaFormatChatOptions
from .each import rows_at_once
from .in_order import InOrder
from .keywords import template_args
from .prompts import Messages, read_prompt, with_system
from .runner import Runner

_LABELS = List(Text(1, 4096), 1, 1000)


def _with_labels(messages: Messages, labels: Sequence[str]) -> Messages:
    *earlier, last = messages
    if last["role"] != "user":
        raise refusal("prompt", "must end with a message from the user")
    listed = "".join(f"\n- {label}" for label in labels)
    instruction = f"\n\nAnswer with exactly one of these, and nothing else:{listed}"
    return [*earlier, last | {"content": as_parts(last.get("content", ())) + as_parts(instruction)}]


def _shared_length(first: "array[int]", second: "array[int]") -> int:
    """The common prefix's length, by bisection, as Python would be slow to walk a long prompt."""
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        is_shared = first[low:middle] == second[low:middle]
        low, high = (middle, high) if is_shared else (low, middle - 1)
    return low


async def _answered(
    runner: Runner, messages: Messages, labels: list[str], keywords: dict[str, Any]
) -> "list[array[int]]":
    """For each label, the tokens of the conversation that has it as the answer."""
    template = {
        "addAssistant": False,
        "templateArgs": {"enable_thinking": False} | template_args(keywords),
        "chatTemplate": keywords.get("chat_template"),
    }
    limit = (await runner.info()).context.nCtx
    texts: list[array[int]] = []
    for label in labels:
        chat = template | {"messages": [*messages, {"role": "assistant", "content": label}]}
        text = await runner.formatChat(cast(LlamaFormatChatOptions, chat))
        if (tokens := array("i", await runner.tokenize(text))) in texts:
            same = labels[texts.index(tokens)]
            raise refusal("labels", f"{label!r} and {same!r} are the same to this model")
        texts.append(tokens)
        # If the shared prefix alone overflows the context, stop before tokenizing the rest.
        if len(texts) == 2 and (count := _shared_length(*texts)) > limit:
            raise ContextOverflowError(
                f"the prompt and its labels have {count} tokens, and the context holds {limit}",
                path="prompt",
                details={"tokens": count, "limit": limit, "isExact": False},
            )
    return texts


async def _scores(runner: Runner, texts: "list[array[int]]", lora: Any) -> list[float]:
    """The log-probability of each text, from where they part."""
    shared = max(1, min(_shared_length(texts[0], each) for each in texts))
    ends = (await runner.info()).specialTokens.endOfGeneration

    async def score(tokens: "array[int]") -> float:
        # What a template writes after the end of the turn is not the model's to say.
        end = next((at + 1 for at in range(shared, len(tokens)) if tokens[at] in ends), len(tokens))
        options: LlamaEvaluateOptions = {"prompt": tokens[:end].tolist(), "lora": lora}
        options |= {"output": "logprobs", "fromPosition": shared - 1}
        return float((await runner.evaluate(options)).sum())

    with InOrder(texts, score, await rows_at_once(runner)) as results:
        return [each async for each in results]


async def choose(
    runner: Runner, prompt: object, given: object, keywords: dict[str, Any]
) -> dict[str, float]:
    labels, lora = list(dict.fromkeys(_LABELS.check(given, "labels"))), keywords.get("lora", ())
    messages = with_system(await read_prompt(prompt), keywords.get("system"))
    forwards, backwards = [
        await _answered(runner, _with_labels(messages, order), labels, keywords)
        for order in (labels, labels[::-1])
    ]
    # A hybrid model can go back only to where a call ended, and it has to for the second list.
    if stem := forwards[0][: _shared_length(forwards[0], backwards[0])].tolist():
        await runner.evaluate({"prompt": stem, "lora": lora})
    both = zip(
        await _scores(runner, forwards, lora), await _scores(runner, backwards, lora), strict=True
    )
    scores = dict(zip(labels, map(statistics.fmean, both), strict=True))
    best = max(scores.values())
    weights = {label: math.exp(score - best) for label, score in scores.items()}
    total = sum(weights.values())
    return {
        label: weights[label] / total
        for label in sorted(labels, key=scores.__getitem__, reverse=True)
    }
