import numpy as np
import pytest

from benchmarks import embedding, fingerprints, three_body


def test_the_fingerprint_benchmark_agrees_with_its_peers():
    rows = list(fingerprints.compare(2000, repeats=1))
    assert [row["method"] for row in rows] == ["polyjax", *fingerprints.PEERS]


def test_a_wrong_result_stops_the_benchmark():
    with pytest.raises(SystemExit, match="differ"):
        fingerprints.check("a peer", np.full(5, np.nan), np.zeros(5))


def test_the_histogram_benchmark_agrees_with_its_loop():
    assert [row["method"] for row in three_body.compare(150, repeats=1)] == [
        "polyjax",
        "NumPy loop",
    ]


def test_the_umap_benchmark_passes_its_own_check():
    methods = [row["method"] for row in embedding.compare(600, repeats=1, with_peer=False)]
    assert methods == ["polyjax fit", "polyjax transform", "umap-learn"]
