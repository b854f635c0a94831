"""llama-server's fields and flags for progress, probabilities, indentation and drafts."""

import math
import subprocess

import pytest

from tests.server.process import HELLO, command, serving
from tests.support.running import spelling
from tests.support.tiny_models import FIRST_BYTE

LONG = "one two three " * 40


@pytest.fixture(scope="module")
def in_small_steps(tiny):
    with serving(tiny, "-ub", 64) as server:
        yield server


@pytest.mark.parametrize(
    ("path", "given"),
    [
        ("/completion", {"prompt": f"a {LONG}"}),
        ("/v1/completions", {"prompt": f"b {LONG}"}),
        ("/v1/chat/completions", {"messages": [{"role": "user", "content": f"c {LONG}"}]}),
    ],
)
def test_progress_runs_from_the_cache_to_the_whole_prompt(in_small_steps, path, given):
    def reports(**more):
        events = in_small_steps.post(path, **given, stream=True, max_tokens=2, **more)
        return [event["prompt_progress"] for event in events if "prompt_progress" in event]

    first, again = reports(return_progress=True), reports(return_progress=True)
    counts = [report["processed"] for report in first]
    assert (len(counts) > 3, counts) == (True, sorted(set(counts)))
    assert (counts[0], counts[-1]) == (first[0]["cache"], first[0]["total"])
    assert again[0]["processed"] == again[0]["cache"] >= counts[-1] - 1
    assert reports() == []


def test_probabilities_after_sampling_are_what_the_samplers_left(server):
    asked = {"prompt": "hello", "n_predict": 4, "n_probs": 5, "seed": 1, "top_k": 3}
    asked |= {"temperature": 2, "samplers": ["top_k", "temperature"]}
    before = server.post("/completion", **asked)["completion_probabilities"]
    after = server.post("/completion", **asked, post_sampling_probs=True)
    assert after["generation_settings"]["post_sampling_probs"]
    for own, left in zip(before, after["completion_probabilities"], strict=True):
        weights = {each["id"]: math.exp(each["logprob"] / 2) for each in own["top_logprobs"][:3]}
        expected = {token: weight / sum(weights.values()) for token, weight in weights.items()}
        found = {each["id"]: each["prob"] for each in left["top_probs"]}
        assert (list(found), found) == (list(expected), pytest.approx(expected, abs=1e-6))
        assert left["prob"] == found[own["id"]]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a\n  b\n\t c\n d\n  e", "a\n  b\n\t c\n "),
        ("a\n  b\n\n  c", "a\n  b\n"),
        ("a\n   b\n  ", "a\n   b\n  "),
    ],
)
def test_a_line_that_is_indented_too_little_ends_the_reply(server, text, kept):
    asked = spelling([FIRST_BYTE + byte for byte in text.encode()]) | {"n_indent": 2}
    whole = server.post("/completion", prompt="a", **asked)
    assert (whole["content"], whole["stop_type"]) == (kept, "eos" if kept == text else "limit")
    events = server.post("/completion", prompt="a", stream=True, **asked)
    assert "".join(event["content"] for event in events) == kept
    chat = server.post("/v1/chat/completions", messages=HELLO, **asked)
    assert chat["choices"][0]["message"]["content"] == kept


def test_counting_a_prompts_tokens(server):
    usage = server.post("/v1/chat/completions", messages=HELLO, max_tokens=1)["usage"]
    counted = {"object": "response.input_tokens", "input_tokens": usage["prompt_tokens"]}
    assert server.post("/v1/chat/completions/input_tokens", messages=HELLO) == counted
    assert server.post("/v1/responses/input_tokens", input="hello") == counted


def test_the_template_and_draft_flags(tiny):
    template = "{{ messages[0].content }} {{ enable_thinking }}"
    drafting = ("-md", tiny, "--spec-draft-n-max", 2, "--draft-min", 2, "--draft-p-min", 0)
    with serving(tiny, "--chat-template", template, "--reasoning", "off", *drafting) as server:
        assert server.post("/apply-template", messages=HELLO)["prompt"] == "hello False"
        reply = server.post("/completion", prompt="a", n_predict=61, temperature=0, ignore_eos=True)
        settings, drafted = reply["generation_settings"], reply["timings"]["draft_n"]
        assert [settings[f"speculative.{name}"] for name in ("n_max", "n_min", "p_min")] == [
            2,
            2,
            0,
        ]
        steps = server.metrics()["n_decode_total"]
        assert (drafted % 2, drafted > 0, steps >= 61 / 3) == (0, True, True)


def test_a_prompt_may_be_in_an_object_and_verbose_shows_it(server):
    parts = {"content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}
    replies = server.post("/completion", prompt=[{"prompt_string": "ab"}, parts], n_predict=1)
    assert [reply["prompt"] for reply in replies] == ["ab", "ab"]
    seen = server.post("/v1/chat/completions", messages=HELLO, max_tokens=1, verbose=True)
    assert seen["__verbose"]["prompt"] == server.post("/apply-template", messages=HELLO)["prompt"]


def test_several_addresses_and_names(tiny):
    flags = ("--host", "127.0.0.1,127.0.0.2", "-a", "b,a", "--no-slots", "--offline")
    with serving(tiny, *flags) as server:
        [listed] = server.get(f"http://127.0.0.2:{server.address[1]}/v1/models")["data"]
        assert (listed["id"], listed["aliases"]) == ("a", ["a", "b"])
        assert server.http.get("/slots").status_code == 501


def test_a_template_name_that_means_nothing_stops_the_start(tiny):
    flags = command("-m", tiny, "--chat-template", "lama3")
    result = subprocess.run(flags, capture_output=True, text=True, timeout=120)
    assert (result.returncode, "'lama3' is neither Jinja nor a name" in result.stderr) == (2, True)


def test_an_empty_stop_or_grammar_keeps_the_servers_default(tiny):
    with serving(tiny, "--stop", "c", "--grammar", 'root ::= "abcd"') as server:
        for empty in ({"stop": []}, {"stop": ""}, {"stop": [""]}, {"grammar": ""}):
            assert server.post("/completion", prompt="a", **empty)["content"] == "ab"
        assert server.post("/completion", prompt="a", stop=["d"])["content"] == "abc"
        asked = {"messages": [{"role": "user", "content": "a"}], "stream": False}
        assert server.post("/api/chat", **asked, options={"stop": []})["message"]["content"] == "ab"
        assert server.post("/v1/messages", **asked, stop_sequences=[])["content"][0]["text"] == "ab"
