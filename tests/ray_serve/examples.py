from pathlib import Path

import yaml

FOLDER = Path(__file__).parents[2] / "examples" / "ray"


def example_configs():
    service = yaml.safe_load((FOLDER / "kuberay.yaml").read_text())
    return {
        "serve": yaml.safe_load((FOLDER / "serve.yaml").read_text()),
        "kuberay": yaml.safe_load(service["spec"]["serveConfigV2"]),
    }
