"""Simulated and built systems whose right answers are known, each under default settings."""

import shutil
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from polyjax import analyze_morphology, load_result, read
from polyjax.morphology import find_aggregates
from tests.results import rows, summary

FILES = Path(__file__).parents[1] / "data" / "assemblies"


def path_of(name):
    return FILES / (name if "." in name else f"{name}.data.gz")


@cache
def found_in(name):
    return find_aggregates(read(path_of(name))[-1])


def kinds(found):
    return dict(Counter(each.kind for each in found.shapes))


def analysed(name, **settings):
    return analyze_morphology(path_of(name), measures=False, **settings)


@pytest.mark.parametrize(
    ("name", "phase", "domains", "spacing", "thickness"),
    [
        ("lam", "LAM", {"sheet": 3}, 6.50, 3.25),
        ("lam_frame", "LAM", {"sheet": 3}, 6.50, 3.25),
        ("lam_weak_tilted", "LAM", {"sheet": 1}, 5.72, 2.86),
        ("short_bond_lamellae.lammpstrj", "LAM", {"sheet": 1}, 6.0, 3.0),
        ("hex", "HEX", {"worm": 8}, 5.89, 3.9),
        ("aba_hex", "HEX", {"worm": 8}, 5.89, 3.9),
        ("hex_weak", "HEX", {"worm": 8}, 5.37, None),
        ("bcc", "BCC", {"micelle": 16}, 4.95, None),
        ("gyr", "GYR", {"network": 2}, 6.12, None),
        ("gyr_frame", "GYR", {"network": 2}, 6.12, None),
        ("hpl", "HPL", {"sheet": 2}, 6.2, None),
        ("dis_sym", "DIS", {"melt": 1}, None, None),
        ("dis_fluct", "DIS", {"melt": 1}, None, None),
    ],
)
def test_a_melt_has_its_phase_and_its_domains(name, phase, domains, spacing, thickness):
    found = found_in(name)
    assert (found.phase, kinds(found)) == (phase, domains)
    assert spacing is None or found.spacing == pytest.approx(spacing, abs=0.01)
    mean = np.mean([each.thickness for each in found.shapes])
    assert thickness is None or mean == pytest.approx(thickness, rel=0.07)


def test_lamellae_have_the_area_of_their_mean_interface_and_perforated_ones_their_holes():
    assert sum(each.area for each in found_in("lam").shapes) == pytest.approx(864, rel=0.04)
    assert sum(each.genus for each in found_in("hpl").shapes) == 8
    assert sum(each.genus for each in found_in("lam").shapes) == 0


@pytest.mark.parametrize(
    ("name", "domains"),
    [
        ("flower", {"micelle": 27}),
        ("abc_gel", {"micelle": 8}),
        ("janus", {"micelle": 8}),
        ("onion", {"vesicle": 2}),
        ("coacervate", {"drop": 1}),
        ("surfactant", {"micelle": 8}),
        ("grafted", {"micelle": 8}),
        ("brush", {}),
        ("slab_homo", {"sheet": 1}),
        ("toroid", {"worm": 1}),
        ("goodsolvent", {}),
        ("dpd_start", {}),
        ("dpd.lammpstrj.gz", {"micelle": 9}),
    ],
)
def test_a_solution_has_its_aggregates_and_no_phase(name, domains):
    assert (kinds(found_in(name)), found_in(name).phase) == (domains, "")


def test_the_aggregates_hold_their_chains():
    assert found_in("coacervate").sizes_by_kind() == {"drop": [120], "free": [20]}
    assert found_in("grafted").chains.tolist() == [24] * 8
    assert found_in("surfactant").chains.sum() == 300  # the small ones are no solvent
    assert found_in("toroid").shapes[0].genus == 1
    outer, inner = found_in("onion").shapes
    assert outer.enclosed_volume > inner.enclosed_volume + inner.volume


@pytest.mark.parametrize("has_topology", [False, True])
@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("built_bilayer", {"sheet": [128]}),
        ("dry_stack", {"sheet": [112]}),
        ("two_tails", {"sheet": [128]}),
        ("cages", {"drop": [19]}),
    ],
)
def test_martini_files_need_no_backbone(name, sizes, has_topology):
    topology = path_of(f"{name}.top") if has_topology else None
    assert find_aggregates(read(path_of(f"{name}.gro"), topology)[0]).sizes_by_kind() == sizes


def test_bridges_count_in_both_aggregates_and_span_the_box():
    flower, gel = found_in("flower"), found_in("abc_gel")
    assert flower.bridges.bridge_fraction == pytest.approx(0.6, abs=0.04)
    assert flower.chains.sum() == round(324 * (1 + flower.bridges.bridge_fraction))
    assert flower.bridges.spans.all() and not flower.spans.any()
    assert sum(flower.bridges[:3]) == pytest.approx(1)
    assert gel.bridges.bridge_fraction == 1 and gel.table()["blocks"].tolist() == [24] * 8


def test_each_core_has_its_composition(no_figures):
    gel, janus = (analysed(name).tables["composition"] for name in ("abc_gel", "janus"))
    assert gel.query("core_share > 0.99")["type"].value_counts().to_dict() == {"A": 4, "C": 4}
    assert janus.query("type != 'B'")["core_share"].between(0.3, 0.7).tolist() == [True] * 16
    assert janus.groupby("aggregate")["share"].sum().tolist() == pytest.approx([1] * 8)


def test_a_brush_has_its_profile_and_height():
    result = analysed("brush")
    profile = result.tables["profiles"].query("type == 'A'")
    assert list(profile)[:4] == ["step", "position", "type", "density"]
    assert np.trapezoid(profile["density"], profile["position"]) * 625 == pytest.approx(2900, 0.01)
    frame = read(path_of("brush"))[0]
    heights = frame.positions[frame.monomers != "C", 2]
    height = 2 * (heights - np.median(frame.positions[frame.monomers == "B", 2])).mean()
    assert result.tables["morphology"]["brush_height"].item() == pytest.approx(height, rel=0.01)
    assert "no aggregate" in result.summary["answer"] and "Density profiles" in result.figures


def test_a_slab_has_both_densities(no_figures):
    row = analysed("slab_homo").tables["morphology"].iloc[0]
    z = read(path_of("slab_homo"))[0].positions[:, 2] - 50
    assert row["dense_density"] == pytest.approx((abs(z) < 5).sum() / 4000, rel=0.02)
    assert row["dilute_density"] == pytest.approx((abs(z) > 23.5).sum() / 400 / 53, rel=0.2)


def test_a_micelle_has_its_core_inside_its_corona(no_figures):
    table = analysed("flower").tables["profiles"].pivot_table("density", "position", "type")
    assert table.loc[1:2, "A"].mean() > 0.6 > 0.1 > table.loc[1:2, "B"].mean()
    assert table.loc[5:, "A"].max() < 0.03 and 3 < table["B"].idxmax() < 5


def test_one_frame_is_named_without_a_map(command):
    assert (
        command("experiment=morphology", f"data.path={path_of('two_tails.gro')}", "output=a")
        is None
    )
    assert summary("a")["answer"] == "This frame holds one sheet of 128 chains."
    assert not Path("a/model").exists() and rows("a/morphology.csv")[0]["Z0"] == ""
    loaded = load_result("a")
    assert loaded.model is None and set(loaded.labels[0]["aggregate"]) == {1}
    loaded.save("b")
    assert Path("b/aggregates.csv").read_bytes() == Path("a/aggregates.csv").read_bytes()


def test_a_soft_dump_is_read_by_mol_and_mapped(no_figures):
    result = analysed("dpd.lammpstrj.gz", frames="::25", training_sites=300)
    assert result.tables["morphology"]["aggregates"].tolist() == [0, 9]
    assert result.model is not None
    assert "read by `mol`" in analysed("dpd.lammpstrj.gz", frames="-1").summary["notes"][0]


def test_the_core_type_comes_from_the_whole_run(no_figures):
    result = analysed("stickyB_cycle.gsd", fit_map=False)
    assert result.tables["morphology"]["aggregates"].tolist() == [0, 9, 0]
    assert result.summary["settings"]["sticky_type"] == "B"


def test_a_folder_that_grows_equals_a_fresh_one(command, no_figures):
    arguments = "experiment=morphology", "data.path=run.gsd", "fit_map=false"
    for name in ("stickyB_1.gsd", "stickyB_3.gsd"):
        shutil.copyfile(path_of(name), "run.gsd")
        assert command(*arguments, "output=grown") is None
    assert command(*arguments, "output=fresh") is None
    for name in ("morphology.csv", "aggregates.csv", "profiles.csv"):
        assert Path("grown", name).read_bytes() == Path("fresh", name).read_bytes()


def test_all_types_can_be_named_as_cores():
    frame = read(path_of("lam"))[0]
    assert find_aggregates(frame, "all").sizes_by_kind() == {"melt": [842]}
