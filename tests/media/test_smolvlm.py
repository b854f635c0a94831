import numpy as np
import pytest

from llamarunner import load
from tests.support.platforms import SANDBOX
from tests.support.tiny_projectors import ask, png

pytestmark = pytest.mark.heavy


def filled(color):
    # A picture of this shape has four tiles and an overview, where a square one has sixteen.
    return {"type": "image", "data": png(np.full((64, 256, 3), color, np.uint8))}


async def test_smolvlm_tells_pictures_apart():
    async with load("HuggingFaceTB/SmolVLM-256M-Instruct", sandbox=SANDBOX) as runner:
        assert (await runner.info()).modalities == ["image"]
        question = "What color is this image? Answer in one word."
        for name, color in (("red", (220, 0, 0)), ("blue", (0, 0, 220))):
            reply = await ask(runner, filled(color), question, maxGeneratedTokens=12)
            assert name in reply.text.lower()
            assert reply.last.finishReason == "eos"
            assert reply.last.usage.cachedTokens < 16
        again = await ask(runner, filled(color), "Name the color.", maxGeneratedTokens=24)
        assert "blue" in again.text.lower()
        assert again.last.usage.cachedTokens > 5 * 64
