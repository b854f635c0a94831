"""The same requests to llama-server and to us give the same statuses, shapes and greedy text.

Each exception below is a row of the differences in docs/server.md.
"""

import re
import socket
from contextlib import contextmanager

import numpy as np
import pytest

from benchmarks.peers import engine_program
from llamarunner._models import resolve_model
from tests.server.process import EMBEDDER, HELLO, RERANKER, command, events_of, running
from tests.support import tiny_models

pytestmark = pytest.mark.heavy

GREEDY = {"temperature": 0, "max_tokens": 12, "cache_prompt": False}
PROMPT = GREEDY | {"prompt": "The capital of France is"}
CHAT = GREEDY | {"messages": [{"role": "user", "content": "Name three colours."}]}
SCHEMA = {"type": "object", "properties": {"a": {"const": 1}}, "required": ["a"]}
SCHEMA["additionalProperties"] = False
TOOL = {"type": "function", "function": {"name": "f", "description": "d", "parameters": SCHEMA}}
INFILL = GREEDY | {"input_prefix": "def f(", "input_suffix": "):"}

ONLY_THEIRS = re.compile(
    r"^\.(media_marker|ui_settings|chat_template_caps)|^\[\]\.(params|next_token|n_prompt_tokens_)"
)
ONLY_OURS = re.compile(
    r"\.(tfs_z|thinking_forced_open|speculative\.(n_m..|p_min))$|^\.slots_|draft_n"
    r"|^\.default_generation_settings\.params\.|\.logprobs\.(tokens|token_|top_|text_offset)"
    r"|^\.error\.(path|details)"
)
# The values at these paths must be equal too.
COMPARED = re.compile(
    r"\.(content|text|prompt|tokens|piece|role|index|object|finish_reason|stop|stop_type|type|code"
    r"|stopping_word|truncated|has_new_line|tokens_evaluated|prompt_n|n_prompt_tokens|n_ctx|name"
    r"|bytes|token|total_slots|.os_token|chat_template|meta\.\w+|owned_by|model|model_ftype)(\[\])?$"
)


@contextmanager
def _pair(model, *flags, folders=(None, None)):
    flags = ["-m", model, "-t", 1, "-np", 1, "-c", 256, "-fa", "off", "-a", "m", *flags]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    peer = [engine_program("llama-server"), "--port", str(port), *map(str, flags)]
    # Other arithmetic would break a near tie between two tokens differently.
    plain = command(*flags, "--no-speculation", "--no-own-kernels")
    with running(peer, cwd=folders[0]) as theirs, running(plain, cwd=folders[1]) as ours:
        yield theirs, ours


@pytest.fixture(scope="module")
def real(smol, tmp_path_factory):
    # We replace no file of another kind, such as llama-server's.
    folders = [tmp_path_factory.mktemp("slots") for _ in range(2)]
    with _pair(smol, "--metrics", "--slot-save-path", ".", folders=folders) as pair:
        yield pair


def _leaves(value, path=""):
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, f"{path}.{name}")
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, f"{path}[]")
    else:
        yield path, value


def _shape(value, exceptions):
    kinds = {int: float}
    leaves = [(path, leaf) for path, leaf in _leaves(value) if not exceptions.search(path)]
    return {(path, kinds.get(type(leaf), type(leaf))) for path, leaf in leaves}


def _values(value):
    found = {}
    for path, leaf in _leaves(value):
        if COMPARED.search(path) and not ONLY_OURS.search(path):
            found.setdefault(path, []).append(leaf)
    return found


def _ask(pair, path, body):
    responses = [
        one.http.request("GET" if body is None else "POST", path, json=body) for one in pair
    ]
    assert responses[1].status_code == responses[0].status_code, [one.text for one in responses]
    assert responses[1].headers["content-type"] == responses[0].headers["content-type"]
    streams = responses[0].headers["content-type"] == "text/event-stream"
    return [events_of(one.text) if streams else one.json() for one in responses]


def _compare(pair, path, body=None, *, values=True):
    theirs, ours = _ask(pair, path, body)
    either = re.compile(f"{ONLY_OURS.pattern}|{ONLY_THEIRS.pattern}|\\.tags\\[")
    assert _shape(ours, either) == _shape(theirs, either)
    assert _shape(theirs, ONLY_THEIRS) - _shape(ours, ONLY_THEIRS) <= {(".models[].tags[]", str)}
    if values:
        assert _values(ours) == _values(theirs)
    return theirs, ours


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/completion", PROMPT),
        ("/completion", PROMPT | {"return_tokens": True, "n_probs": 2}),
        ("/completion", PROMPT | {"prompt": [504, " capital", 282]}),
        ("/completion", PROMPT | {"repeat_penalty": 1.5, "dry_multiplier": 1.0}),
        ("/completion", PROMPT | {"logit_bias": [[" Paris", False], [260, -3.5]]}),
        ("/completion", PROMPT | {"temperature": 1.2, "seed": 7}),
        ("/completion", PROMPT | {"prompt": "a " * 300}),
        ("/v1/completions", PROMPT),
        ("/v1/completions", PROMPT | {"logprobs": 2}),
        ("/v1/chat/completions", CHAT),
        ("/v1/chat/completions", CHAT | {"logprobs": True, "top_logprobs": 2, "max_tokens": 4}),
        ("/v1/chat/completions", CHAT | {"stream_options": {"include_usage": True}}),
    ],
)
def test_generation(real, path, body, stream):
    # llama-server counts and reports the token that ends a reply, and we do not.
    _compare(real, path, body | {"stream": stream, "ignore_eos": True})


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/completion", PROMPT | {"stop": ["is"]}),
        ("/completion", PROMPT | {"grammar": 'root ::= " Rome" | " Oslo"'}),
        ("/completion", PROMPT | {"response_fields": ["content", "timings/prompt_n", "no/such"]}),
        ("/completion", PROMPT | {"prompt": ["One, two,", "A, B,"]}),
        ("/completion", PROMPT | {"prompt": "a " * 250, "ignore_eos": False}),
        ("/v1/chat/completions", CHAT | {"messages": HELLO, "max_tokens": 60}),
        ("/v1/chat/completions", CHAT | {"top_logprobs": 2}),
        ("/v1/chat/completions", CHAT | {"response_format": {"type": "yaml"}}),
        ("/v1/chat/completions", GREEDY),
        ("/v1/chat/completions", {"messages": [{"role": "user"}]}),
        ("/apply-template", CHAT),
        ("/apply-template", CHAT | {"add_generation_prompt": False}),
        ("/apply-template", {"messages": [*HELLO, {"role": "assistant", "content": "Well"}]}),
        (
            "/apply-template",
            {"messages": [{"role": "user", "content": [{"type": "text", "text": "a"}] * 2}]},
        ),
        ("/tokenize", {"content": "🦙 naïve <|im_end|>", "with_pieces": True}),
        ("/tokenize", {"content": ["<|im_end|>", 5], "parse_special": False, "add_special": True}),
        ("/tokenize", {}),
        ("/detokenize", {"tokens": [3575, 2, 282]}),
        ("/completion", {}),
        ("/completion", PROMPT | {"temperature": "hot"}),
        ("/completion", PROMPT | {"grammar": "root ::= ("}),
        ("/infill", INFILL),
        ("/v1/rerank", {"query": "a", "documents": ["b"]}),
        ("/slots/0?action=save", {"filename": "../a"}),
        ("/slots/0?action=restore", {"filename": "absent"}),
        ("/slots/0?action=fold", {"filename": "a"}),
        ("/slots/a?action=save", {"filename": "a"}),
        ("/lora-adapters", {}),
        ("/lora-adapters", []),
        ("/lora-adapters", None),
        ("/health", None),
        ("/props", None),
        ("/v1/models", None),
        ("/nowhere", None),
        ("/completion", None),
    ],
)
def test_other_requests(real, path, body):
    _compare(real, path, body)


def test_default_settings(real):
    theirs, ours = (reply["generation_settings"] for reply in _ask(real, "/completion", PROMPT))
    for name in theirs.keys() - {"samplers"}:
        assert ours[name] == pytest.approx(theirs[name]), name


def test_slots(real):
    _compare(real, "/completion", PROMPT | {"id_slot": 0})
    _compare(real, "/slots", values=False)
    for server in real:
        server.post("/slots/0?action=save", filename="a")
        assert server.post("/slots/0?action=restore", filename="a").keys() == {
            *("id_slot", "filename", "n_restored", "n_read", "timings")
        }
    _compare(real, "/slots/0?action=save", {"filename": "b"})
    _compare(real, "/slots/0?action=erase", {})


def test_metric_names(real):
    theirs, ours = (server.metrics().keys() for server in real)
    assert {name.removesuffix("_total") for name in theirs} <= {
        name.removesuffix("_total") for name in ours
    }


def test_tools_and_infill(versatile):
    extra = {"prompt": "x", "input_extra": [{"filename": "a.py", "text": "b"}, {"text": "c"}]}
    calling = CHAT | {"tools": [TOOL], "tool_choice": "required", "parallel_tool_calls": False}
    calling |= {
        "max_tokens": 90,
        "logit_bias": [[2, 60], ["<tool_call>", 30], [" ", -30], ["\n", -30]],
    }
    with _pair(versatile, "-c", 512, "-b", 128) as pair:
        _compare(pair, "/infill", INFILL)
        _compare(pair, "/infill", INFILL | extra)
        _compare(pair, "/infill", INFILL | {"input_prefix": "ab" * 99, "input_suffix": "cd" * 99})
        theirs, _ = _compare(pair, "/v1/chat/completions", calling)
        assert theirs["choices"][0]["finish_reason"] == "tool_calls"
        _compare(pair, "/v1/chat/completions", calling | {"stream": True}, values=False)


def test_adapters(tiny, tmp_path):
    with _pair(tiny, "--lora", tiny_models.write_lora(tmp_path / "a.gguf", seed=1)) as pair:
        _compare(pair, "/lora-adapters")
        _compare(pair, "/completion", PROMPT | {"lora": [{"id": 0, "scale": 0.5}]})
        for scales in ([{"id": 0, "scale": 2}], []):
            _compare(pair, "/lora-adapters", scales)
            theirs, ours = _ask(pair, "/completion", PROMPT)
            assert ours["content"] == theirs["content"]


def test_embeddings():
    with _pair(resolve_model(EMBEDDER), "--embeddings") as pair:
        _compare(pair, "/embedding", {"content": ["a cat", "a dog"]})
        _compare(pair, "/v1/embeddings", {"input": "a cat", "encoding_format": "base64"})
        _compare(pair, "/v1/embeddings", {"input": []})
        replies = _compare(pair, "/v1/embeddings", {"input": ["a cat", "a dog"]})
    theirs, ours = ([row["embedding"] for row in reply["data"]] for reply in replies)
    np.testing.assert_allclose(ours, theirs, atol=5e-3)
    assert replies[0]["usage"] == replies[1]["usage"]


def test_reranking():
    with _pair(resolve_model(RERANKER), "--reranking") as pair:
        query, documents = "What do cats eat?", ["Oslo is cold.", "Cats eat fish."]
        _compare(pair, "/v1/rerank", {"query": query, "documents": documents, "top_n": 1})
        _compare(pair, "/rerank", {"query": query, "texts": documents, "return_text": True})
