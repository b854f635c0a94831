"""What real models make of this layer's prompts."""

import subprocess
import sys
from pathlib import Path

import pytest

from llamarunner import load

LARGE = "HuggingFaceTB/SmolLM2-1.7B-Instruct:Q4_K_M"
EXPERTS = "ibm-granite/granite-3.1-1b-a400m-instruct:Q4_K_M"


@pytest.mark.heavy
def test_the_assistant_example():
    example = Path(__file__).parents[2] / "examples" / "assistant.py"
    order, follow_up = subprocess.check_output([sys.executable, example], text=True).split("\n", 1)
    assert (order, "Reykjavik" in follow_up) == ("Order(number=7, city='Reykjavik')", True)


@pytest.mark.heavy
@pytest.mark.parametrize("model", [LARGE, EXPERTS])
async def test_choose_finds_the_label_wherever_it_is_listed(model):
    async with load(model) as runner:
        for labels in (["billing", "shipping"], ["shipping", "billing"]):
            for text, label in (
                ("My card was charged twice.", "billing"),
                ("The courier left my parcel at the wrong house.", "shipping"),
            ):
                assert (await runner.choose(text, labels))[label] > 0.5
