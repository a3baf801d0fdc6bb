import subprocess
import sys

import pytest

SCRIPT = """
import numpy as np
from polyjax.runtime import maps, xla

def count():
    return maps._MAPS.read_text().count("\\n")

double = xla.wide_jit()(lambda x: 2 * x)
double(np.ones(1))
before = count()
maps.MOST_MAPS = before + 30
assert all(double(np.ones(size)).sum() == 2 * size for size in range(2, 60))
assert count() < before + 60, count() - before
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the limit is Linux's")
def test_compiled_code_is_dropped_before_the_process_runs_out_of_maps():
    assert subprocess.run([sys.executable, "-c", SCRIPT], check=False).returncode == 0
