"""Outputs of Hugging Face transformers, written by record.py, which describes their fields."""

import json
from pathlib import Path


def read(name):
    return json.loads(Path(__file__).with_name(f"{name}.json").read_text(encoding="utf-8"))
