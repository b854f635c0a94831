"""This build and its GPUs, found by another process, so that ours starts no driver."""

import json

import pytest

from tests.support.running import run_python

_ASK = "from llamarunner import _native; print(_native.machine_info())"
_MACHINE = json.loads(run_python(_ASK, check=True).stdout)

VARIANT = _MACHINE["system"]["cpuVariant"]
GPUS = [device["name"] for device in _MACHINE["devices"] if device["isGpu"]]

needs_cuda = pytest.mark.skipif(GPUS != ["CUDA0"], reason="needs one CUDA GPU")
