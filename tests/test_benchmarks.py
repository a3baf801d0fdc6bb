import numpy as np
import pytest

from benchmarks import fingerprints


def test_the_fingerprint_benchmark_agrees_with_its_peers():
    rows = list(fingerprints.compare(2000, repeats=1))
    assert [row["method"] for row in rows] == ["polyjax", *fingerprints.PEERS]


def test_a_wrong_result_stops_the_benchmark():
    with pytest.raises(SystemExit, match="differ"):
        fingerprints.check("a peer", np.full(5, np.nan), np.zeros(5))
