"""The real Claude Code, against a model that is told what to say."""

import json
import shutil

import pytest

from tests.asking.script import calls
from tests.server.isolated import MARKS, npm_install, run_client, serve_script, url

pytestmark = [*MARKS, pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")]

NOTE, ANSWER = "The pelican is called Brünhilde.", "I have read the note."


def test_claude_code_reads_a_file_for_the_model(recurrent, tmp_path):
    npm_install(tmp_path, "@anthropic-ai/claude-code")
    program = next(tmp_path.glob("node_modules/@anthropic-ai/claude-code-*/claude"))
    (note := tmp_path / "note.txt").write_text(NOTE)
    prompts = tmp_path / "prompts.json"
    server = serve_script(recurrent, prompts, calls(("Read", {"file_path": str(note)})), ANSWER)
    printed = run_client(
        [program, "-p", "What does note.txt say?", "--tools", "Read", "--output-format", "json"],
        {"SERVER": server},
        tmp_path,
        ANTHROPIC_BASE_URL=url().removesuffix("/v1"),
        ANTHROPIC_API_KEY="none",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        DISABLE_AUTOUPDATER="1",
        DISABLE_TELEMETRY="1",
    )
    assert json.loads(printed)["result"] == ANSWER
    first, second = json.loads(prompts.read_text())
    assert (NOTE in first, NOTE in second) == (False, True)
