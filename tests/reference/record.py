"""Records what Hugging Face transformers computes, in float32, for the tests to compare with.

Needs torch, transformers, gguf and numpy. From the repository root:

    python -m tests.reference.record
"""

import json
import tempfile
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedTokenizerFast,
)

from tests.models import checkpoints

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
RERANKING_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"

GREEDY_STEPS = 24
PROMPTS = [
    "The capital of France is",
    "Once upon a time, in a village by the sea,",
    'def fibonacci(n):\n    """Return the nth Fibonacci number."""\n',
    "1, 1, 2, 3, 5, 8, 13, 21, 34,",
    "Invoice 20240117: 3 items at $1,299.50 come to  42 dollars, or",
    "Die Würde des Menschen ist unantastbar. In English:",
    "日本の首都は東京です。中国の首都は",
    "🦙 歪 naïve 🦙 歪 naïve 🦙 歪 naïve",
    "  two spaces,\ttabs\t\tand\r\nline ends\n\n\nI'M sure it's what they'd",
    '{"name": "Ada Lovelace", "born": 1815, "fields": [',
    "SELECT name, COUNT(*) FROM orders WHERE total > 100",
    "Rivers carry sediment from the mountains to the sea. " * 12 + "In short, rivers",
]
CONVERSATIONS = [
    [{"role": "user", "content": "What is the capital of Japan?"}],
    [
        {"role": "system", "content": "Answer in one sentence."},
        {"role": "user", "content": "Why is the sky blue?"},
    ],
    [
        {"role": "user", "content": "My name is Željko 🦙."},
        {"role": "assistant", "content": "Nice to meet you!\n\nHow can I help?"},
        {"role": "user", "content": "  What is my name? "},
    ],
]
VARIANT_PROMPTS = [
    "the thing's 12345 and 1234 IT'S(a) zebra.the é!\n\n   done",
    "<|im_start|>user\nhe is <tool>in 45  123 🦙<|im_end|>",
    "a zebra in the rain, then another one. " * 4,
]
SENTENCES = [
    "A cat sleeps on the warm windowsill.",
    "The kitten is napping in the sun by the window.",
    "Interest rates rose by 0.25% in the third quarter of 2023.",
    "Hi",
    "Crème brûlée is NOT a naïve dessert!",
    "東京 is the capital of 日本 🦙",
    "for (int i = 0; i < n; ++i) { total += values[i]; }",
    "Glaciers form where snow outlasts the summer,\tand slowly compacts into ice.\n" * 8,
]
QUERIES = [
    "How many people live in Berlin?",
    "how do plants make their food",
    "What is the boiling point of water?",
]
DOCUMENTS = [
    "Water boils at 100 degrees Celsius at sea level, and at lower temperatures on mountains.",
    "Berlin is known for its museums, its nightlife and the remains of the wall.",
    "Plants make their food by photosynthesis, turning light, water and air into sugar.",
    "About 3.7 million people live in Berlin, which makes it Germany's largest city.",
    "Most house plants need water once a week and a bright spot.",
]


def rounded(values, digits=4):
    return [round(value, digits) for value in values.tolist()]


def save(name, model, cases):
    """One case a line, so that a new recording gives a readable diff."""
    head = {"model": model, "transformers": transformers.__version__, "torch": torch.__version__}
    lines = ",\n".join(json.dumps(case, ensure_ascii=False) for case in cases)
    text = f'{json.dumps(head)[:-1]}, "cases": [\n{lines}\n]}}\n'
    Path(__file__).with_name(f"{name}.json").write_text(text, encoding="utf-8")


def greedy(model, tokenizer, prompt):
    """`margins[i]` is the lead in logits of `tokens[i]` over the next best. Never stops early."""
    prompt_tokens = tokenizer(prompt)["input_ids"]
    tokens, margins = [], []
    for _ in range(GREEDY_STEPS):
        output = model(torch.tensor([prompt_tokens + tokens]), logits_to_keep=1)
        best = output.logits[0, -1].topk(2)
        tokens.append(best.indices[0].item())
        margins.append(round((best.values[0] - best.values[1]).item(), 3))
    return {"prompt": prompt, "promptTokens": prompt_tokens, "tokens": tokens, "margins": margins}


def scores(model, tokenizer, prompt):
    """`logprobs[i]` is that of `promptTokens[i + 1]`; `top*` predict the token after the last."""
    tokens = torch.tensor(tokenizer(prompt)["input_ids"])
    logits = model(tokens[None]).logits[0]
    best = logits[-1].topk(10)
    return {
        "prompt": prompt,
        "promptTokens": tokens.tolist(),
        "logprobs": rounded(logits.log_softmax(-1)[:-1].gather(1, tokens[1:, None])[:, 0]),
        "topTokens": best.indices.tolist(),
        "topLogits": rounded(best.values),
    }


def record_chat_model():
    # AutoTokenizer would rebuild the pipeline as GPT-2's, and drop this model's digit splitting.
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_file=hf_hub_download(CHAT_MODEL, "tokenizer.json")
    )
    template = AutoTokenizer.from_pretrained(CHAT_MODEL).apply_chat_template
    model = AutoModelForCausalLM.from_pretrained(CHAT_MODEL, dtype=torch.float32)
    chats = [
        {
            "messages": messages,
            "text": template(messages, tokenize=False, add_generation_prompt=True),
            "textWithoutAssistant": template(messages, tokenize=False),
        }
        for messages in CONVERSATIONS
    ]
    save("chat_template", CHAT_MODEL, chats)
    prompts = PROMPTS + [chat["text"] for chat in chats]
    save("greedy", CHAT_MODEL, [greedy(model, tokenizer, prompt) for prompt in prompts])
    save("scores", CHAT_MODEL, [scores(model, tokenizer, prompt) for prompt in PROMPTS[:3]])


def record_variants():
    cases = []
    for name, options in checkpoints.VARIANTS.items():
        with tempfile.TemporaryDirectory() as folder:
            checkpoints.write_checkpoint(folder, **options)
            tokenizer = PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json")
            model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
            cases += [{"variant": name} | greedy(model, tokenizer, p) for p in VARIANT_PROMPTS]
    save("variants", "tests.models.checkpoints.VARIANTS", cases)


def record_embeddings():
    """`vector` is mean-pooled and has length one; `norm` was its length before.

    `casedTokens` come from the same vocabulary without lower-casing.
    """
    tokenizer = AutoTokenizer.from_pretrained(EMBEDDING_MODEL)
    cased = AutoTokenizer.from_pretrained(EMBEDDING_MODEL, do_lower_case=False)
    model = AutoModel.from_pretrained(EMBEDDING_MODEL, dtype=torch.float32)
    cases = []
    for text in SENTENCES:
        tokens = tokenizer(text)["input_ids"]
        mean = model(torch.tensor([tokens])).last_hidden_state[0].mean(0)
        cases.append(
            {
                "text": text,
                "tokens": tokens,
                "casedTokens": cased(text)["input_ids"],
                "norm": round(mean.norm().item(), 4),
                "vector": rounded(mean / mean.norm()),
            }
        )
    save("embeddings", EMBEDDING_MODEL, cases)


def record_reranking():
    """`scores` are raw logits; `oneSegmentScores`, those with every segment id zero."""
    tokenizer = AutoTokenizer.from_pretrained(RERANKING_MODEL)
    model = AutoModelForSequenceClassification.from_pretrained(RERANKING_MODEL, dtype=torch.float32)
    cases = []
    for query in QUERIES:
        pairs = tokenizer([query] * len(DOCUMENTS), DOCUMENTS, padding=True, return_tensors="pt")
        one_segment = {**pairs, "token_type_ids": torch.zeros_like(pairs["token_type_ids"])}
        cases.append(
            {
                "query": query,
                "documents": DOCUMENTS,
                "scores": rounded(model(**pairs).logits[:, 0]),
                "oneSegmentScores": rounded(model(**one_segment).logits[:, 0]),
            }
        )
    save("rerank", RERANKING_MODEL, cases)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with torch.inference_mode():
        record_chat_model()
        record_variants()
        record_embeddings()
        record_reranking()
