"""Each case checks its own result; its speed is not tested."""

import json
from datetime import datetime

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from benchmarks import __main__ as command
from benchmarks import agreement, presentation, suite
from benchmarks.cases.fingerprints import brute_force_check
from benchmarks.gpu_check.budgets import Budget, broken
from benchmarks.gpu_check.hlo import Program
from benchmarks.processes import Failure
from benchmarks.suite import CASES, Case, record_name, run_suite
from benchmarks.systems import random_melt
from tests.failing_case import failing_case


@pytest.mark.parametrize("name", [name for name in CASES if name != "neighbors"])  # it runs below
def test_each_case_passes_its_checks_at_the_quick_size(name):
    ours, *others = CASES[name].run(CASES[name].quick, 0)
    assert "peak_gb" in ours and all(row["method"] != "polyjax" for row in others)


def test_a_wrong_result_stops_its_case():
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


def test_a_case_that_runs_out_of_memory_is_reported_and_the_rest_go_on(tmp_path, monkeypatch):
    monkeypatch.setitem(CASES, "failing", Case(failing_case, "beads", 1, (1, 2, 3)))
    monkeypatch.setattr(suite, "_RESULTS", tmp_path)
    monkeypatch.setattr("sys.argv", ["benchmarks", "run", "--cases", "failing"])
    with pytest.raises(SystemExit, match="2 of its rows failed"):
        command.main()
    (path,) = tmp_path.glob("*.json")
    assert [
        (row["size"], row.get("failed")) for row in json.loads(path.read_text())["results"]
    ] == [
        (1, "out of memory"),
        (2, None),
        (2, "killed, probably for lack of memory"),
        (3, None),
    ]
    assert "| 1 beads | polyjax | failed: out of memory |" in path.with_suffix(".md").read_text()


def test_a_record_is_named_for_its_device():
    name = record_name("NVIDIA A100-SXM4-40GB", datetime(2030, 1, 2, 3, 4, 5))
    assert name == "nvidia-a100-sxm4-40gb-20300102-030405.json"


def test_with_a_gpu_a_case_is_compared_with_the_cpu_and_its_gpu_peer():
    rows = list(suite._rows("neighbors", 2000, 0, has_gpu=True))
    assert [row["method"] for row in rows[-2:]] == ["against the CPU", "nvalchemi"]
    assert not any("failed" in row for row in rows)


def test_a_result_that_is_not_the_cpus_fails():
    expected, result = np.array([1, np.nan, 3, 4]), agreement.RESULTS["fingerprints"]
    assert agreement.compared(expected + 1e-5, expected, result)["share_differing"] == 0
    with pytest.raises(Failure, match=r"25\.00% of the values differ"):
        agreement.compared(np.nan_to_num(expected), expected, result)


def nested_loops(inner):
    def work(values):
        return lax.while_loop(lambda x: x[0] < 9, inner, values)

    return Program(jax.jit(work).lower(jnp.zeros(10**5)).compile().as_text())


def test_budgets_count_launches_branches_and_waits():
    budget = Budget(megabytes=1, launches=20, waits=2, step_launches=5)
    fixed = nested_loops(lambda x: lax.fori_loop(0, 7, lambda _, x: jnp.cos(x) + 1, x))
    assert [(each.depth, each.trips, each.waits) for each in fixed.passes()] == [
        (0, 1, 1),
        (1, None, 1),
        (2, 7, 0),
    ]
    assert list(broken(budget, fixed, 1)) == []
    assert list(broken(budget, fixed, 2)) == ["It has 2 MB of memory, and the budget is 1."]
    for change, complaint in (
        ({"step_launches": 0}, "launches in a step"),
        ({"launches": 0}, "launches in a pass"),
        ({"fuses_pairs": True}, "writes an array of 100,000"),
    ):
        (found,) = broken(budget._replace(**change), fixed, 1)
        assert complaint in found

    def branching(x):
        return lax.cond(x[1] > 0, jnp.cos, jnp.exp, x)

    checked = nested_loops(lambda x: lax.while_loop(lambda x: x[0] < 5, branching, x))
    complaints = " ".join(broken(budget, checked, 1))
    assert "1 branches" in complaints and "1 waits in a step" in complaints
