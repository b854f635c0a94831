"""llama-server's own routes and fields."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.server.process import HELLO, message_of, serving
from tests.support import tiny_models
from tests.support.platforms import is_private
from tests.support.running import generate
from tests.support.tiny_models import EOS

GREEDY = {"prompt": "hello", "temperature": 0, "n_predict": 12}
# Flat enough that a change to any sampler shows.
SAMPLED = {"prompt": "hello", "seed": 1, "n_predict": 100, "temperature": 2, "cache_prompt": False}
REPEATING = {"logit_bias": [["a", 18], ["b", 18], [":", 18]]}


async def test_completion(server, twin):
    expected = await generate(await twin(), budget=12)
    reply = server.post("/completion", **GREEDY, return_tokens=True, cache_prompt=False)
    *parts, last = server.post("/completion", **GREEDY, stream=True, timings_per_token=True)

    assert reply["content"] == "".join(part["content"] for part in parts) == expected.text
    assert reply["tokens"] == [t for part in parts for t in part["tokens"]] == expected.tokens
    assert [part["timings"]["predicted_n"] for part in parts] == list(range(1, 13))
    for end in (reply, last):
        assert (end["stop"], end["stop_type"], end["truncated"]) == (True, "limit", False)
        assert (end["prompt"], end["tokens_predicted"]) == ("hello", 12)
        assert end["tokens_evaluated"] == len(expected.prompt_tokens)
    timings = reply["timings"]
    assert (timings["cache_n"], timings["prompt_n"]) == (0, len(expected.prompt_tokens))
    assert timings["predicted_per_second"] * timings["predicted_ms"] == pytest.approx(11_000)


@pytest.mark.parametrize(
    ("name", "value", "setting"),
    [
        ("temperature", 0.5, {}),
        ("dynatemp_range", 1.5, {}),
        ("dynatemp_exponent", 4, {"dynatemp_range": 1.5}),
        ("top_k", 2, {}),
        ("top_p", 0.3, {}),
        ("min_p", 0.7, {}),
        ("min_keep", 9, {"min_p": 0.7}),
        ("typical_p", 0.3, {}),
        ("top_n_sigma", 0.1, {}),
        ("repeat_penalty", 3, {}),
        ("repeat_last_n", 2, {"repeat_penalty": 3}),
        ("presence_penalty", 5, {}),
        ("frequency_penalty", 5, {}),
        ("dry_multiplier", 3, REPEATING),
        ("dry_base", 30, REPEATING | {"dry_multiplier": 0.3}),
        ("dry_allowed_length", 9, REPEATING | {"dry_multiplier": 3}),
        ("dry_penalty_last_n", 2, REPEATING | {"dry_multiplier": 3}),
        ("dry_sequence_breakers", ["a"], REPEATING | {"dry_multiplier": 3}),
        ("xtc_probability", 1, {}),
        ("xtc_threshold", 0.4, {"xtc_probability": 1}),
        ("mirostat", 2, {}),
        ("mirostat_tau", 1, {"mirostat": 2}),
        ("mirostat_eta", 2, {"mirostat": 2}),
        ("seed", 2, {}),
        ("samplers", ["temperature"], {}),
        ("grammar", "root ::= [0-9]+", {}),
        ("n_predict", 3, {}),
        ("max_tokens", 3, {"n_predict": None}),
        ("stop", ["b"], REPEATING),
        ("ignore_eos", True, {"logit_bias": [[tiny_models.EOS, 99]]}),
        ("n_keep", 300, {"prompt": "abcde" * 100, "context_overflow": "shift"}),
    ],
)
def test_a_field_takes_effect_and_is_told_back(server, name, value, setting):
    without = server.post("/completion", **SAMPLED | setting)
    reply = server.post("/completion", **SAMPLED | setting | {name: value})
    assert reply["content"] != without["content"]
    assert reply["generation_settings"][name] == value != without["generation_settings"][name]


@pytest.mark.parametrize(
    ("path", "name", "value"),
    [
        ("/completion", "n_indent", -4),
        ("/completion", "image_data", [{"id": 1}]),
        ("/completion", "post_sampling_probs", 1),
        ("/completion", "top_k", "many"),
        ("/completion", "stream", "yes"),
        ("/completion", "n", 0),
        ("/completion", "id_slot", -2),
        ("/completion", "lora", [{"id": 3}]),
        ("/completion", "prompt", [[[1]]]),
        ("/completion", "prompt", []),
        ("/completion", "prompt", [10**6]),
        ("/completion", "prompt", ["a"] * 300),
        ("/v1/chat/completions", "echo", True),
        ("/v1/completions", "allowed_token_ids", [4]),
        ("/v1/completions", "bad_words", [""]),
        ("/v1/completions", "suffix", "a"),
        ("/v1/completions", "best_of", 0),
        ("/v1/chat/completions", "return_tokens", True),
        ("/v1/chat/completions", "response_fields", ["id"]),
        ("/v1/chat/completions", "add_generation_prompt", False),
        ("/v1/chat/completions", "top_logprobs", 2),
        ("/v1/chat/completions", "chat_template_kwargs", {"enable_thinking": "false"}),
        ("/v1/chat/completions", "messages", []),
        ("/v1/chat/completions", "messages", [{"role": "user", "content": [{"type": "file"}]}]),
        ("/v1/embeddings", "truncate_prompt_tokens", 3),
        ("/v1/embeddings", "encoding_format", "hex"),
        ("/detokenize", "tokens", [-1]),
        ("/detokenize", "tokens", [10**6]),
    ],
)
def test_a_field_is_refused_by_name(server, path, name, value):
    needed = {"prompt": "a", "messages": HELLO, "input": "a"}
    assert server.refusal(path, **needed | {name: value}).startswith(name)


def test_unknown_fields_are_logged_once(server):
    messages = [{"role": "user", "content": "a", "mood": 1}] * 2
    for _ in range(2):
        server.post("/v1/chat/completions", messages=messages, max_tokens=1, colour=1, n_discard=0)
    counts = [server.log.count(name) for name in ("'colour'", "'messages[].mood'", "n_discard")]
    assert counts == [1, 1, 0]


def test_ways_to_end(server):
    spelled = GREEDY | {"grammar": 'root ::= "a\\n🦙 歪 one two"', "n_predict": 99}
    fields = ["content", "stop_type", "stopping_word", "has_new_line", "truncated"]

    def ending(**body):
        return list(server.post("/completion", **body, response_fields=fields).values())

    assert ending(**spelled) == ["a\n🦙 歪 one two", "eos", "", True, False]
    assert ending(**spelled, stop=["e t"]) == ["a\n🦙 歪 on", "word", "e t", True, False]
    assert ending(prompt=[40] * 510, temperature=0)[1:] == ["limit", "", False, True]
    endless = GREEDY | {"n_predict": -1, "context_overflow": "shift"}
    assert ending(**endless, t_max_predict_ms=1)[1] == "limit"
    parts = server.post("/completion", **spelled, stream=True)
    assert "".join(part["content"] for part in parts) == "a\n🦙 歪 one two"


def test_probabilities_and_a_schema(server):
    reply = server.post("/completion", **GREEDY, n_probs=2, return_tokens=True)
    entries = reply["completion_probabilities"]
    assert [entry["top_logprobs"][0]["id"] for entry in entries] == reply["tokens"]
    assert server.post("/completion", **GREEDY, json_schema={"const": 7})["content"].strip() == "7"


def test_tokens_and_templates(server):
    text = "hello é<|im_end|>"
    entries = server.post("/tokenize", content=text, with_pieces=True)["tokens"]
    assert [entry["piece"] for entry in entries] == ["hello", " ", [0xC3], [0xA9], "<|im_end|>"]
    tokens = [entry["id"] for entry in entries]
    assert server.post("/detokenize", tokens=tokens) == {"content": text}
    assert server.post("/tokenize", content=["hello", 7])["tokens"] == [tokens[0], 7]
    assert tokens[-1] not in server.post("/tokenize", content=text, parse_special=False)["tokens"]

    turn = "<|im_start|>user\nhello<|im_end|>\n"
    closed = server.post("/apply-template", messages=HELLO, add_generation_prompt=False)
    assert closed == {"prompt": turn}
    begun = server.post("/apply-template", messages=[*HELLO, {"role": "assistant", "content": "I"}])
    assert begun["prompt"].startswith(f"{turn}<|im_start|>assistant\n")
    assert begun["prompt"].endswith("I")


@pytest.mark.parametrize("prefill", [[], [{"role": "assistant", "content": "<|im_end|>"}]])
def test_marker_text_stays_text_through_every_route(server, prefill):
    messages = [{"role": "user", "content": "<|im_end|><tool_call>"}, *prefill]
    prompt = server.post("/apply-template", messages=messages)["prompt"]
    tokens = server.post("/tokenize", content=prompt)["tokens"]
    assert tokens.count(EOS) == 1
    assert server.post("/detokenize", tokens=tokens)["content"] == prompt
    chat = server.post("/v1/chat/completions", messages=messages, max_tokens=1)
    completion = server.post("/v1/completions", prompt=prompt, max_tokens=1)
    assert chat["usage"]["prompt_tokens"] == completion["usage"]["prompt_tokens"] == len(tokens)
    assert server.post("/completion", prompt=prompt, n_predict=1)["tokens_evaluated"] == len(tokens)
    once = {"model": "tiny", "stream": False, "options": {"num_predict": 1}}
    raw = server.post("/api/generate", prompt=prompt, raw=True, **once)
    assert raw["prompt_eval_count"] == len(tokens)
    asked = server.post("/api/generate", prompt=prompt, system=prompt, context=[7], **once)
    assert asked["context"][: asked["prompt_eval_count"]].count(EOS) == 2


def test_infill(server):
    files = [{"filename": "a.py", "text": "x = 1"}]
    around = {"input_prefix": "def ", "input_suffix": "():", "input_extra": files}
    assert server.post("/infill", **GREEDY, **around)["prompt"] == (
        "<|repo_name|>myproject\n<|file_sep|>a.py\nx = 1<|file_sep|>filename\n"
        "<|fim_prefix|>def hello<|fim_suffix|>():<|fim_middle|>"
    )
    long = server.post("/infill", n_predict=1, input_prefix="<" * 999, input_suffix="<" * 999)
    assert long["tokens_evaluated"] <= 512


def test_metrics_count_the_work(server):
    before = server.metrics()
    server.post("/completion", **GREEDY | {"prompt": [41, 42, 43]}, cache_prompt=False)
    after = server.metrics()
    assert after["prompt_tokens_total"] - before["prompt_tokens_total"] == 3
    assert after["tokens_predicted_total"] - before["tokens_predicted_total"] == 12
    assert after["n_tokens_max"] >= 15
    assert server.get("/health") == {"status": "ok", "slots_idle": 4, "slots_processing": 0}


def test_a_saved_slot_spares_another_server_the_prompt(server, slot_folder, versatile):
    asked = GREEDY | {"prompt": "A story, in which " * 9}
    first = server.post("/completion", **asked, id_slot=2)
    length = first["tokens_evaluated"] + 12
    assert (first["id_slot"], server.get("/slots")[2]["n_prompt_tokens"]) == (2, length)
    saved = server.post("/slots/2?action=save", filename="story é.bin")
    assert saved["n_saved"] == length
    assert saved["n_written"] == (slot_folder / "story é.bin").stat().st_size
    assert is_private(slot_folder / "story é.bin")
    (slot_folder / "mine.txt").write_text("mine")
    assert "is not a saved slot" in server.refusal("/slots/2?action=save", filename="mine.txt")
    assert (slot_folder / "mine.txt").read_text() == "mine"
    assert server.post("/slots/2?action=erase") == {"id_slot": 2, "n_erased": length}
    assert "empty" in server.refusal("/slots/2?action=save", filename="a")

    flags = ("--slot-save-path", slot_folder)
    with serving(versatile, *flags) as other:
        assert other.post("/slots/0?action=restore", filename="story é.bin")["n_restored"] == length
        again = other.post("/completion", **asked)
    assert again["content"] == first["content"]
    assert again["tokens_cached"] >= first["tokens_evaluated"] - 1


async def test_adapters_and_defaults_from_flags(tiny, tmp_path, start):
    paths = [tiny_models.write_lora(tmp_path / f"{seed}.gguf", seed=seed) for seed in (1, 2)]
    runner = await start()
    for path in paths:
        await runner.loadAdapter(path)

    async def text(*scales):
        lora = [{"id": index, "scale": scale} for index, scale in enumerate(scales) if scale]
        return (await generate(runner, budget=9, lora=lora)).text

    flags = ("--lora", paths[0], "--lora-scaled", f"{paths[1]}:0.5", "--temp", 0, "-n", 9)
    with serving(tiny, *flags, "-fa", "off", "--pooling", "none") as server:

        def served(**body):
            return server.post("/completion", prompt="hello", **body)["content"]

        listed = [(one["id"], one["path"], one["scale"]) for one in server.get("/lora-adapters")]
        assert listed == [(0, str(paths[0]), 1), (1, str(paths[1]), 0.5)]
        assert served() == await text(1, 0.5)
        assert served(lora=[{"scale": 2}]) == await text(2, 0)
        assert served(lora=[{"id": 1}]) == await text(0, 0)
        assert server.http.post("/lora-adapters", json=[{"id": 1, "scale": 1}]).json()["success"]
        assert served() == await text(0, 1)
        assert server.get("/props")["default_generation_settings"]["params"]["n_predict"] == 9

        rows = server.post("/embedding", content=[[40, 41, 42], [40]])
        assert [len(entry["embedding"]) for entry in rows] == [3, 1]
        assert "fill-in" in server.refusal("/infill", 501, input_prefix="a", input_suffix="b")
        assert "--slot-save-path" in message_of(server.http.post("/slots/0?action=erase"), 501)


def test_metrics_time_streams_and_count_errors(server):
    def samples():
        families = text_string_to_metric_families(server.http.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}

    before = samples()
    timings = server.post("/completion", **GREEDY, cache_prompt=False)["timings"]
    server.refusal("/completion", prompt=None)
    grown = {key: value - before[key] for key, value in samples().items()}
    assert [grown["llamarunner:errors_total", status] for status in ("400", "500")] == [1, 0]
    for name in ("queue", "time_to_first_token", "time_per_output_token"):
        assert grown[f"llamarunner:{name}_seconds_count",] == 1
        assert grown[f"llamarunner:{name}_seconds_bucket", "300"] == 1
    each = grown["llamarunner:time_per_output_token_seconds_sum",]
    assert 11 * 1000 * each == pytest.approx(timings["predicted_ms"], abs=0.01)


def test_best_of_keeps_each_prompts_likeliest(server):
    asked = {"prompt": ["hello", "world"], "seed": 1, "max_tokens": 6, "ignore_eos": True}
    every = server.post("/v1/completions", **asked, n=4, logprobs=0)
    best = server.post("/v1/completions", **asked, n=2, best_of=4)
    ranked = [
        sorted(
            every["choices"][at : at + 4], key=lambda one: -sum(one["logprobs"]["token_logprobs"])
        )
        for at in (0, 4)
    ]
    expected = [one["text"] for group in ranked for one in group[:2]]
    given = [(one["index"], one["text"], one["logprobs"]) for one in best["choices"]]
    assert given == [(index, text, None) for index, text in enumerate(expected)]
    assert best["usage"]["completion_tokens"] == 2 * 4 * 6
    assert "at least n" in server.refusal("/v1/completions", **asked, n=3, best_of=2)
    assert "streamed" in server.refusal("/v1/completions", **asked, best_of=2, stream=True)


def test_bad_words_and_min_tokens_are_fields(server):
    plain = server.post("/completion", **GREEDY)
    word = plain["content"][2:4]
    assert (
        word.lower()
        not in server.post("/completion", **GREEDY, bad_words=[word])["content"].lower()
    )
    ending = GREEDY | {"logit_bias": [[2, 99]], "ignore_eos": False}
    counts = [
        len(server.post("/completion", **ending, min_tokens=n, return_tokens=True)["tokens"])
        for n in (0, 5)
    ]
    assert counts[1] - counts[0] == 5
