"""Each case checks its own result; its speed is not tested."""

import json

import numpy as np
import pytest

from benchmarks import presentation
from benchmarks.cases.fingerprints import brute_force_check
from benchmarks.suite import CASES, run_case, run_suite
from benchmarks.systems import random_melt


@pytest.mark.parametrize("name", [name for name in CASES if name != "neighbors"])  # it runs below
def test_each_case_passes_its_checks_at_the_quick_size(name):
    ours, *others = run_case(name, CASES[name].quick, repeats=0)
    assert "peak_gb" in ours and all(row["method"] != "polyjax" for row in others)


def test_a_wrong_result_stops_the_benchmark():
    with pytest.raises(RuntimeError, match="differ from brute force"):
        brute_force_check(random_melt(2100))(np.full((2100, 17), 1 / 3))


def test_a_record_becomes_a_table_a_plot_and_a_comparison(tmp_path):
    run_suite(["neighbors"], [CASES["neighbors"].quick], 2, tmp_path / "record.json")
    record = json.loads((tmp_path / "record.json").read_text())
    assert record["results"][0]["compile_seconds"] > 0 and "jax" in record["versions"]
    assert "| neighbors | 2,000 beads | polyjax |" in presentation.table(record)

    slower = record | {
        "results": [record["results"][0] | {"seconds": 3 * record["results"][0]["seconds"]}]
    }
    assert "3.00x" in presentation.comparison(slower, record)
    record["results"].insert(1, record["results"][0] | {"size": 4000})
    presentation.draw_scaling(record, tmp_path / "scaling.png")
    assert (tmp_path / "scaling.png").read_bytes().startswith(b"\x89PNG")
