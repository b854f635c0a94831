"""The variants of our kernels, and which of them this CPU runs."""

from pathlib import Path

from numpy._core._multiarray_umath import __cpu_features__

# The fastest first, each with numpy's name for what it needs.
FLAGS = {"avx512_vnni": "AVX512VNNI", "avx_vnni": "AVXVNNI", "avx2": "AVX2", "neon": "ASIMDDP"}

_FACTS = Path("/proc/cpuinfo")
KNOWS_ALL = _FACTS.exists()  # numpy does not look for AVX-VNNI
_FEATURES = dict(__cpu_features__)
_FEATURES["AVXVNNI"] = KNOWS_ALL and _FEATURES["AVX2"] and "avx_vnni" in _FACTS.read_text().split()
NATIVE = [name for name, flag in FLAGS.items() if _FEATURES.get(flag)]
