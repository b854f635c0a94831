"""The models that the benchmarks use."""

from pathlib import Path

from benchmarks.hybrid_model import hybrid_model
from llamarunner._models import resolve_model

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0"
MEDIUM = "HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0"
LARGE = "HuggingFaceTB/SmolLM2-1.7B-Instruct:Q4_K_M"
EXPERTS = "ibm-granite/granite-3.1-1b-a400m-instruct:Q4_K_M"
HYBRID = "hybrid:Q4_K_M"


def model_file(name: str) -> Path:
    base, _, kind = name.partition(":")
    return hybrid_model(kind) if base == "hybrid" and kind else resolve_model(name)


def label(name: str) -> str:
    return name.rpartition("/")[2].replace("-Instruct", "").replace(":", ", ")
