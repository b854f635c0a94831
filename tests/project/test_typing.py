import subprocess
import sys

PROGRAM = """\
from llamarunner import load

async def main() -> int:
    async with load("model.gguf", {"context": {"nCtx": 64}}) as runner:
        stream = runner.createGenerationStream({"prompt": "a", "samplers": [{"type": "dist"}]})
        runner.createGenerationStream({"prompt": "a", "maxTokens": 1})
        runner.create_generation_stream({"prompt": "a", "samplers": [{"type": "top_k"}]})
        runner.createChatStream({})
        async for chunk in stream:
            return chunk.piece
    return 0
"""


def test_wrong_options_fail_in_a_users_mypy(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    lines = {int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line}
    assert lines == {6, 7, 8, 10}, report
    assert "maxTokens" in report
