import os
import warnings

import pytest

# Many of Ray's functions start a cluster if there is none. Only on_a_cluster.py may have one.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # of its own use of pydantic
    pytest.importorskip("ray.serve")
