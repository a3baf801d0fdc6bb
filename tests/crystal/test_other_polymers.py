"""Other groups' files, and constructed polymers, with default settings."""

from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

import polyjax
from polyjax import PolyjaxError
from polyjax.crystal import Probe, Thresholds, find_domains
from polyjax.crystal.order import Phases
from polyjax.crystal.polymer import PolymerFrames
from polyjax.io.reading import as_trajectory
from tests.results import summary
from tests.systems import TILTED, chain_frame, walks


def look(frame):
    """The probe, the phases, and the shares by `sl` and `ao`; none of it needs training."""
    probe = Probe.for_frame(frame)
    seen, limits = (
        jax.device_get(probe.measure(frame)[-1]),
        Thresholds.for_chord(probe.descriptor.chord),
    )
    phases = Phases.from_counts(seen.core_counts, int((analysed := seen.stem_length >= 0).sum()))
    flags = seen.stem_length >= limits.sl, seen.orientation > limits.ao
    return probe, phases, [float(each[analysed].mean()) for each in flags]


def lattice_of(turn, rise, radius):
    """Endless chains with this angle and rise per bond."""
    n = np.arange(36)
    helix = np.column_stack([radius * np.cos(turn * n), radius * np.sin(turn * n), rise * n])
    corners = 5.0 * np.mgrid[:6, :6, :1].reshape(3, -1).T
    positions = np.random.default_rng(0).normal((corners[:, None] + helix).reshape(-1, 3), 0.03)
    return chain_frame(positions, [30, 30, 36 * rise], 36)


def test_a_helix_and_a_zigzag_of_one_bond_length_are_told_apart():
    helix, zigzag = lattice_of(np.pi / 3, 1.0, 1.17), lattice_of(np.pi, 1.27, 0.435)
    probe, phases, shares = look(helix)
    assert probe.descriptor.chord == 6 and phases == (True, False) and shares == [1, 1]
    with pytest.raises(PolyjaxError, match="repeats every 6 bonds, and not 2"):
        probe.check_same_polymer([zigzag])
    assert Probe.for_frames([lattice_of(0, 1.54, 0), zigzag]).descriptor.chord == 2


@pytest.mark.parametrize(("shrinking", "closed"), [(1.0, True), (0.8, False)])
def test_rods_as_long_as_the_box_are_endless_only_if_their_ends_stay_together(shrinking, closed):
    start = lattice_of(0, 1.54, 0)
    end = replace(start, positions=start.positions * [1, 1, shrinking], step=1)
    frames = PolymerFrames(as_trajectory([start, end]), Probe.for_frame(start))
    assert frames.chains.closed.tolist() == [closed] * 36


def test_a_ring_melt_has_no_crystal():
    random = np.random.default_rng(0)
    bonds = random.normal(size=(70, 80, 3))
    bonds += np.roll(bonds, 1, axis=1)
    for _ in range(50):
        bonds -= bonds.mean(axis=1, keepdims=True)
        bonds *= 0.5 / np.linalg.norm(bonds, axis=2, keepdims=True)
    frame = chain_frame(
        (bonds.cumsum(1) + 14 * random.random((70, 1, 3))).reshape(-1, 3), [14] * 3, 80
    )
    _, phases, shares = look(frame)
    assert frame.chains.closed.all() and not phases.crystal and max(shares) < 0.001


@pytest.mark.parametrize(
    ("name", "chord", "lengths"),
    [
        ("ipp_melt.data.gz", 6, [180] * 10),
        ("melt_z1.dump", 2, [100] * 129),
        ("pe_cg_50x80_two_frames.lammpstrj", 2, [80] * 50),
        ("ps_melt_cg.gro", 4, [192] * 24),
    ],
)
def test_public_melts(shared, name, chord, lengths):
    frame = polyjax.read(shared / "public" / name)[0]
    probe, phases, shares = look(frame)
    assert frame.chains.lengths.tolist() == lengths and probe.descriptor.chord == chord
    assert not phases.crystal and max(shares) < 0.01


def test_the_polypropylene_crystal(shared):
    frame = polyjax.read(shared / "public/ipp_crystal.data.gz")[0]
    probe, phases, shares = look(frame)
    assert frame.chains.lengths.tolist() == [30] * 40 and frame.chains.closed.all()
    assert probe.descriptor.chord == 6 and phases == (True, False) and shares == [1, 1]


def test_the_united_atom_nucleus_is_one_domain(shared):
    frame = polyjax.read(shared / "public/pe_ua_c150_growing.lammpstrj")[0]
    table = np.genfromtxt(
        shared / "public/pe_ua_c150_growing_labels.csv", delimiter=",", names=True
    )
    labels = table["c_label"][np.argsort(table["atom_id"])]
    assert find_domains(frame, labels).sizes[0] > 0.9 * labels.sum()


@pytest.mark.parametrize(
    ("name", "topology", "frames", "answer"),
    [
        ("peg_water_xs.lammpstrj.gz", "peg_water.data", 28, "32 of 13 beads"),
        ("peg_water_xs.lammpstrj.gz", None, 28, "data.topology"),
        ("pe_unitedatom.data", None, 1, "1 of 100 beads"),
        ("p3ht.gsd", None, 1, "10 of 46 beads"),
        ("polymer_images.lammpstrj.gz", None, 42, "data.topology"),
        ("slab_itemtime.lammpstrj", None, 5, "open in z"),
        ("extended.xyz", None, 3, "tilted"),
        ("example_bonds.gsd", None, 3, "49 of 10 beads"),
        ("cobrotoxin.xtc", "cobrotoxin.tpr", 3, "(nm)"),
    ],
)
def test_inspect_on_public_files(command, shared, name, topology, frames, answer):
    bonds = [f"data.topology={shared / 'public' / topology}"] if topology else []
    assert not command(
        "experiment=inspect", f"data.path={shared / 'public' / name}", *bonds, "output=seen"
    )
    assert summary("seen")["frames"] == frames and answer in summary("seen")["answer"]


def test_inspect_judges_a_large_file_by_its_start(command, monkeypatch):
    assert not command("experiment=inspect", "output=whole")
    found = summary("whole")
    assert (found["frames"], found["strands"], found["chord"], found["problems"]) == (23, 70, 1, [])

    monkeypatch.setattr("polyjax.cli.inspection._MOST_BYTES", 3 * 10**6)
    monkeypatch.setattr("polyjax.io.formats.lammps_dump._SCAN_BYTES", 2**18)
    assert not command("experiment=inspect", "output=start")
    assert summary("start")["frames_estimated"] and 19 <= summary("start")["frames"] <= 27
    assert [path.name for path in Path("start").iterdir()] == ["summary.json"]


def test_short_molecules_that_may_be_solvent_are_pointed_out():
    polymer, oligomers = walks(20, 50, TILTED), walks(125, 8, TILTED, seed=1)
    molecules = np.append(np.arange(1000) // 50, 20 + np.arange(1000) // 8) + 1
    mixture = polyjax.Frame.from_arrays(np.vstack([polymer, oligomers]), TILTED, None, molecules)

    def notes(frame):
        return PolymerFrames(
            polyjax.Trajectory.from_frames([frame]), Probe.for_frame(frame, chord=1)
        ).notes

    assert notes(mixture)[0].startswith("50% of the analysed beads are in strands of only 8")
    assert not notes(mixture.select(molecules <= 20)) + notes(mixture.select(molecules > 20))
