"""The real Codex CLI, against a model that is told what to say."""

import json
import shutil

import pytest

from tests.asking.script import calls
from tests.server.isolated import MARKS, npm_install, run_client, serve, serve_script, url

pytestmark = [*MARKS, pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")]

CONFIG = f"""\
model = "local"
model_provider = "llamarunner"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false

[model_providers.llamarunner]
name = "llamarunner"
base_url = "{url()}"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""
NOTE, ANSWER = "The pelican is called Brünhilde.", "I have read the note."


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    npm_install(folder := tmp_path_factory.mktemp("codex"), "@openai/codex")
    return folder / "node_modules/.bin/codex"


def run_codex(program, server, home, more_config="", *, status=0):
    """Gives its events."""
    settings, project = home / "settings", home / "project"
    settings.mkdir()
    project.mkdir()
    (settings / "config.toml").write_text(CONFIG + more_config)
    (project / "note.txt").write_text(NOTE)
    codex = [program, "exec", "--strict-config", "--json"]
    codex += ["--skip-git-repo-check", "--cd", project, "What does note.txt say?"]
    printed = run_client(codex, {"SERVER": server}, home, status=status, CODEX_HOME=settings)
    return list(map(json.loads, printed.splitlines()))


def test_codex_knows_a_full_context(program, tiny, tmp_path):
    *_, end = run_codex(program, serve(tiny, "-c", 512), tmp_path, status=1)
    assert "Codex ran out of room in the model's context window" in end["error"]["message"]


def test_pings_keep_codex_waiting(program, recurrent, tmp_path):
    server = [*serve_script(recurrent, tmp_path / "prompts.json", ANSWER), "--delay", "16"]
    *_, said, end = run_codex(program, server, tmp_path, "stream_idle_timeout_ms = 13000\n")
    assert (said["item"]["text"], end["type"]) == (ANSWER, "turn.completed")


def test_codex_runs_a_command_for_the_model(program, recurrent, tmp_path):
    prompts = tmp_path / "prompts.json"
    replies = calls(("exec_command", {"cmd": "cat note.txt"})), ANSWER
    # The prompt has 30,000 tokens, and this model's work grows only in step with them.
    server = serve_script(recurrent, prompts, *replies)
    *events, end = run_codex(program, server, tmp_path)
    *_, ran, said = (event["item"] for event in events if event["type"] == "item.completed")
    assert (ran["type"], ran["exit_code"]) == ("command_execution", 0)
    assert NOTE in ran["aggregated_output"]
    assert (said["type"], said["text"]) == ("agent_message", ANSWER)
    first, second = json.loads(prompts.read_text())
    assert (NOTE in first, NOTE in second) == (False, True)
    # Its long instructions are computed only once.
    assert end["usage"]["cached_input_tokens"] > 0.45 * end["usage"]["input_tokens"]
