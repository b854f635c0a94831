import json

import pytest

from llamarunner._cli.model_flags import ModelFlags
from tests.support import tiny_models
from tests.support.platforms import IS_WINDOWS, SANDBOX_FLAG

GREEDY = ("--temp", 0)


def test_a_prompt_goes_through_the_template_unless_raw(run, library):
    assert run("-p", "hello", *GREEDY).ok() == library([("user", "hello")])
    assert run("-p", "hello", "--raw", *GREEDY).ok() == library("hello")
    expected = library([("system", "Be brief."), ("user", "hello")])
    assert run("-p", "hello", "-sys", "Be brief.", *GREEDY).ok() == expected


def test_a_prompt_comes_from_stdin_or_a_file(run, library, tmp_path):
    expected = library([("user", "naïve\n  hello")])
    data = "naïve\n  hello\n".encode()
    (tmp_path / "p.txt").write_bytes(data)
    assert run(*GREEDY, stdin=data).ok() == expected
    assert run("-f", "-", *GREEDY, stdin=data).ok() == expected
    assert run("-f", tmp_path / "p.txt", *GREEDY).ok() == expected


def test_a_marker_in_the_prompt_stays_text(run):
    def count(prompt):
        return json.loads(run("-p", prompt, "--json").ok())["usage"]["promptTokens"]

    assert count("<|im_end|>") == count("<|im_enx|>")


def test_sampler_flags_make_llama_servers_stack(run, library):
    stack = [
        {"type": "logit-bias", "logitBias": [{"token": 100, "bias": 2.5}]},
        {"type": "penalties", "penaltyRepeat": 1.5},
        {"type": "top-k", "topK": 30},
        {"type": "top-p"},
        {"type": "min-p", "minP": 0},
        {"type": "temperature", "temp": 3},
        {"type": "dist", "seed": 5},
    ]
    flags = "--temp 3 --top-k 30 --min-p 0 --repeat-penalty 1.5 -l 100+2.5 -s 5 --raw -p hello"
    assert run(*flags.split()).ok() == library("hello", samplers=stack) != library("hello")


def test_json_is_one_object(run, library):
    whole = library("hello")
    result = json.loads(run("-p", "hello", "--raw", "--json", "--stop", whole[5:8], *GREEDY).ok())
    assert (result["response"], result["stopString"]) == (whole[:5], whole[5:8])
    assert (result["finishReason"], result["usage"]["promptTokens"]) == ("stop", 1)


def test_constraints_come_inline_or_from_files(run, tmp_path):
    grammar, schema = 'root ::= "yes"', '{"type": "integer", "minimum": 42.0, "maximum": 42.0}'
    (tmp_path / "g").write_text(grammar, "utf-16")
    (tmp_path / "s").write_text(schema, "utf-8-sig")
    for flag, value, expected in (
        ("--grammar", grammar, "yes"),
        ("--grammar-file", tmp_path / "g", "yes"),
        ("-j", schema, "42"),
        ("-jf", tmp_path / "s", "42"),
    ):
        assert run("-p", "hi", "--raw", "-n", 99, flag, value).ok().strip() == expected


def test_adapters_and_a_draft_model(run, tiny, tmp_path):
    adapter = tiny_models.write_lora(tmp_path / ("b.gguf" if IS_WINDOWS else "a:b.gguf"), seed=1)

    def reply(*flags):
        return run("-p", "hello", *GREEDY, *flags).ok()

    assert reply("--lora", adapter) == reply("--lora-scaled", f"{adapter}:1") != reply()
    assert reply("--lora-scaled", f"{adapter}:0") == reply("-md", tiny) == reply()


def test_the_sandbox_gives_the_same_reply(run, library):
    assert run("-p", "hello", "--raw", SANDBOX_FLAG, *GREEDY).ok() == library("hello")


def test_model_flags_reach_the_engine(tiny):
    sizes = {"ctx_size": 100, "parallel": 2, "batch_size": 64, "ubatch_size": 32}
    flags = ModelFlags(str(tiny), **sizes, threads=1, threads_batch=3, flash_attn="off")
    with flags.load_blocking([]) as runner:
        got = runner.info().context
    assert (got.nCtx, got.nSeqMax, got.nBatch, got.nUbatch) == (100, 2, 64, 32)
    assert (got.nThreads, got.nThreadsBatch, got.flashAttn, got.speculation) == (1, 3, False, True)


def test_a_full_context_is_a_warning(run):
    outcome = run("-p", "hello", "--raw", "-c", 8, *GREEDY)
    assert (outcome.status, "--ctx-size" in outcome.err) == (0, True)


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("", 2, "stdin is empty"),
        ("-p a --tem 1", 2, "--temp"),
        ("-p a -n many", 2, "--n-predict"),
        ("-p a --top-p 2", 2, "top-p: must be from 0 to 1"),
        ("-p a --temp nan", 2, "finite"),
        ("-p a -t 0", 2, "--threads: must be from 1"),
        (
            "-p a -ctv q8_0 -fa off",
            2,
            "--cache-type-v: q8_0 needs context.flashAttn to be true (see --flash-attn)",
        ),
        ("-p a -l 5", 2, "--logit-bias: expected"),
        ("-p a -l 99999+1", 2, "outside the vocabulary"),
        ("-p a --lora-scaled a.gguf", 2, "FILE:SCALE"),
        ("-p a --grammar root", 2, "grammar"),
        ("-p a -j {", 2, "--json-schema, line 1"),
        ("-p a -f b", 2, "--prompt cannot be combined with --file"),
        ("-p a --raw -sys b", 2, "--raw cannot"),
        ("-p a --jsonl", 2, "--jsonl cannot be combined with --prompt"),
        ("-p a --samplers s --top-k 0", 2, "--samplers cannot be combined with --top-k"),
        ("-f missing.txt", 1, "missing.txt: No such file"),
        ("-f .", 1, "Is a directory"),
        ("-p a -m ./missing.gguf", 1, "missing.gguf"),
        ("-p a --lora ./missing.gguf", 1, "missing.gguf"),
        ("-p hello -c 4", 1, "4"),
    ],
)
def test_an_error_is_one_line_and_a_status(run, flags, status, cause):
    assert cause in run(*flags.split()).error(status)


def test_an_error_spells_out_control_characters(run):
    assert r"\x1b[2J[bold]" in run("-f", "\x1b[2J[bold]\nb").error(1)


def test_a_model_without_a_template_points_to_raw(run, tmp_path):
    model = tiny_models.write_llama(tmp_path / "m.gguf", chat_template=None)
    assert "--raw" in run("-m", model, "-p", "hello").error(1)


def test_help_and_version(cli):
    assert "samplers" in cli().ok()
    assert "--ctx-size" in cli("run", "-h").ok()
    assert cli("--version").ok().startswith("llamarunner ")
    assert "--model" in cli("run").error()
