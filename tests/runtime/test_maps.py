import subprocess
import sys

import pytest

SCRIPT = """
import jax
import numpy as np
from polyjax.runtime import maps, xla

def count():
    return maps._MAPS.read_text().count("\\n")

def doubled(x):
    return 2 * x

doubled.__module__, traced = "polyjax.example", []
double, users = xla.wide_jit()(doubled), jax.jit(lambda x: traced.append(x) or x)
users(1)
double(np.ones(1))
before = count()
maps.MOST_MAPS = before + 30
assert all(np.asarray(double(np.ones(size))).sum() == 2 * size for size in range(2, 40))
assert count() < before + 60, count() - before
users(1)
assert len(traced) == 1
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the limit is Linux's")
def test_compiled_code_of_ours_alone_is_dropped_before_the_maps_run_out():
    assert subprocess.run([sys.executable, "-c", SCRIPT], check=False).returncode == 0
