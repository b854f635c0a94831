"""The real lm-eval, whose scores must be those of `evaluate`."""

import json

import pytest
from huggingface_hub import snapshot_download

from llamarunner._models import resolve_model
from tests.server.isolated import MARKS, pip_install, run_client, serve, url
from tests.support.running import SMOL

pytestmark = MARKS

# Quantized weights round their inputs, which lets batching move a score.
MODEL = f"{SMOL}:F16"
# The first choice is the right one.
QUESTIONS = {
    "The capital of France is": ["Paris", "Rome", "a kind of cheese"],
    "Water freezes at zero degrees": ["Celsius", "of freedom", "🦙 in Zürich"],
    # The model ends the text after the first, so it generates no token for lm-eval to drop.
    "<|im_start|>user\nSay yes.<|im_end|>\n<|im_start|>assistant\nYes, I": ["can.", "cans"],
    # The server scores a long prompt in several parts.
    "one, two, three, four, " * 12 + "one, two,": ["three, four", "seven, nine"],
}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    # Neither brings torch.
    return pip_install(tmp_path_factory.mktemp("lm_eval"), "lm-eval[api]", "transformers")


def write_task(folder):
    rows = [{"text": text, "choices": choices} for text, choices in QUESTIONS.items()]
    (data := folder / "questions.jsonl").write_text("\n".join(map(json.dumps, rows)))
    task = {
        "task": "questions",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(data)}},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "text",
        "doc_to_choice": "choices",
        "doc_to_target": 0,
        "metric_list": [{"metric": "acc"}],
    }
    (folder / "questions.yaml").write_text(json.dumps(task))


async def score(runner, text, choice):
    """The log-likelihood of a choice, and whether a greedy model would say it."""
    start, tokens = len(await runner.tokenize(text)), await runner.tokenize(f"{text} {choice}")
    logprobs = await runner.evaluate({"prompt": tokens, "output": "logprobs"})
    logits = await runner.evaluate({"prompt": tokens, "output": "all-logits"})
    is_greedy = logits[start - 1 : -1].argmax(axis=1).tolist() == tokens[start:]
    return float(logprobs[start - 1 :].sum()), is_greedy


@pytest.mark.parametrize(
    ("backend", "batch"),
    [
        ("huggingface", 1),
        ("huggingface", 4),
        ("remote", 1),
    ],
)
async def test_multiple_choice(python, start, tmp_path, backend, batch):
    write_task(tmp_path)
    tokenizer = snapshot_download(SMOL, allow_patterns=["config.json", "tokenizer*.json"])
    settings = f"model={tokenizer},base_url={url()}/completions,tokenizer_backend={backend}"
    command = [python, "-m", "lm_eval", "run", "--model", "local-completions"]
    command += ["--model_args", settings, "--batch_size", str(batch), "--log_samples"]
    command += ["--include_path", tmp_path, "--tasks", "questions", "--output_path", "results"]
    run_client(command, {"SMALL": serve(MODEL, "-c", 512)}, tmp_path)

    [log] = tmp_path.glob("results/*/samples_questions_*.jsonl")
    samples = [json.loads(line) for line in log.read_text().splitlines()]
    assert [sample["doc"]["text"] for sample in samples] == list(QUESTIONS)
    runner = await start(resolve_model(MODEL))
    for sample, (text, choices) in zip(samples, QUESTIONS.items(), strict=True):
        for choice, (logged, is_greedy) in zip(choices, sample["filtered_resps"], strict=True):
            expected, should_be_greedy = await score(runner, text, choice)
            assert float(logged) == pytest.approx(expected, abs=1e-4)
            assert is_greedy == str(should_be_greedy)
        assert sample["acc"] == 1
