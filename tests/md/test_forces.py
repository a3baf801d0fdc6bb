from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import polyjax
from polyjax import PolyjaxError
from polyjax.io.formats.lammps_table import read_angle_table
from polyjax.md import COPOLYMER, PVA
from polyjax.md.fields import TabulatedAngle, fitted_angle
from polyjax.md.forces import Softening, Topology, energies, forces
from polyjax.md.pair_list import NeighborCapacity, build_list
from tests.systems import TILTED, chain_frame, walks

DATA = Path(__file__).parents[1] / "data"


def evaluate(frame, field):
    sticky = frame.monomers == "A" if frame.types is not None else np.zeros(len(frame), bool)
    topology = Topology.of(field, frame.chains, sticky, int(sticky.sum()) + 5)

    @jax.jit
    def work(topology, positions, cell):
        lists = []
        for term, excluded in zip(field.pairs, topology.excluded, strict=True):
            size = excluded.shape[1]
            capacity = NeighborCapacity.planned(term.plan, frame.box.heights, term.reach, size)
            arguments = excluded, term.reach, term.plan.width, capacity.holding(160, 5 * size, 8)
            lists.append(build_list(positions, cell, *arguments))
        arguments = field, topology, lists, positions, cell
        return forces(*arguments, Softening.of(field)), energies(*arguments)

    fractions = frame.box.fractional(frame.positions - frame.box.origin).T % 1 - 0.5
    return jax.device_get(work(topology, fractions, frame.box.matrix))


def lammps(name):
    path = DATA / f"{name}_forces.lammpstrj.gz"
    return polyjax.read(path)[0], np.loadtxt(path, skiprows=9)[:, 6:]


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def pva_energy(positions, frame):
    """Pairs and bonds in float64, over all pairs."""
    first, second = frame.chains.bonds.T
    offsets = frame.box.minimum_image((positions[:, None] - positions).reshape(-1, 3))
    r = np.linalg.norm(offsets, axis=1).reshape(len(frame), -1)
    linked = np.eye(len(frame))
    linked[first, second] = linked[second, first] = 1
    acting = r[(r < 1.0188) & (linked @ linked == 0)]
    pair = 4 * 0.37775 * ((0.89 / acting) ** 9 - (0.89 / acting) ** 6)
    pair -= 4 * 0.37775 * ((0.89 / 1.0188) ** 9 - (0.89 / 1.0188) ** 6)
    return pair.sum() / 2 + 1000 * ((r[first, second] - 0.5) ** 2).sum()


def test_the_copolymer_matches_lammps():
    frame, expected = lammps("copolymer")
    found, energy = evaluate(frame, COPOLYMER)
    assert rms(found.force.T - expected) < 1e-4 * rms(expected)
    assert np.abs(found.force.T - expected).max() < 0.02
    assert energy.pair == pytest.approx(-1.98093387, rel=1e-5)
    assert energy.bond == pytest.approx(19.43937711, rel=1e-5)


def test_pva_matches_lammps():
    frame, expected = lammps("pva")
    found, energy = evaluate(frame, PVA)
    without_angles, _ = evaluate(frame, replace(PVA, angle=None))
    assert rms(found.force.T - expected) < 0.025 * rms(expected - without_angles.force.T)
    assert energy.pair == pytest.approx(0.39798705, rel=2e-5)
    assert energy.bond == pytest.approx(0.48809008, rel=2e-5)
    assert energy.angle == pytest.approx(2.09334442, rel=0.005)
    for virial in (found.virial.sum(), energy.virial * len(frame)):
        assert virial / (3 * frame.box.volume) == pytest.approx(6.26797914, rel=1e-4)


def test_with_the_published_table_pva_matches_lammps_closely(shared):
    rows = read_angle_table(shared / "published/cgpva.table")
    frame, expected = lammps("pva")
    found, energy = evaluate(frame, replace(PVA, angle=TabulatedAngle.from_rows(rows)))
    assert rms(found.force.T - expected) < 1e-3 * rms(expected)  # the splines' ends differ
    assert energy.angle == pytest.approx(2.09334442, rel=1e-5)

    angles = np.radians(rows[80:176, 0])
    fitted, slope = fitted_angle(jnp.cos(angles))
    assert np.abs(fitted - rows[80:176, 1]).max() < 0.06
    assert np.abs(np.radians(slope * np.sin(angles)) - rows[80:176, 2]).max() < 0.02


def test_rings_in_a_tilted_box_feel_the_gradient_of_the_energy():
    turn = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = 0.97 * np.column_stack([np.cos(turn), np.sin(turn), 0 * turn])
    centres = (np.mgrid[:3, :3, :6].reshape(3, -1).T / [3, 3, 6]) @ (TILTED * [0.9, 0.9, 0.5])
    random = np.random.default_rng(0)
    positions = random.normal((centres[:, None] + ring).reshape(-1, 3), 0.02)
    frame = chain_frame(positions, TILTED * [0.9, 0.9, 0.5], 12)
    assert frame.chains.closed.all()

    found, energy = evaluate(frame, replace(PVA, angle=None))
    assert (energy.pair + energy.bond) * len(frame) == pytest.approx(
        pva_energy(positions, frame), rel=1e-4
    )
    nudge = 1e-6 * random.normal(size=positions.shape)
    change = pva_energy(positions + nudge, frame) - pva_energy(positions - nudge, frame)
    assert -2 * (found.force.T * nudge).sum() == pytest.approx(change, rel=2e-3)


@pytest.mark.parametrize("grid", [(1, 1, 1), (2, 3, 2), (4, 4, 23)])
def test_a_list_holds_each_close_pair_of_its_members_once(grid):
    frame = chain_frame(walks(30, 20, TILTED), TILTED, 20)
    assert (frame.box.heights[:2] > 1.7 * np.array(grid[:2])).all()
    fractions = frame.box.fractional(frame.positions) % 1 - 0.5
    members = np.flatnonzero(np.arange(600) % 7)
    capacity = NeighborCapacity(grid, 544 if grid == (1, 1, 1) else 192, 1500, 8)
    found = jax.jit(build_list, static_argnums=(3, 4, 5))(
        fractions.T, TILTED, np.append(members, [-1, -1])[None], 1.7, 16, capacity
    )
    assert (found.needed <= np.array(capacity[1:])).all() and found.needed[2] > 1
    owners, partners = np.broadcast_arrays(found.owners[:, None], found.partners)
    i, j, _ = polyjax.neighbor_list(frame, 1.7)
    i, j = (each[(i % 7 > 0) & (j % 7 > 0)] for each in (i, j))
    assert sorted((600 * owners + partners)[owners != partners]) == sorted(600 * i + j)
    counts = found.sum_rows(jnp.asarray((owners != partners).sum(axis=1)))
    np.testing.assert_array_equal(counts, np.bincount(i, minlength=600))


@pytest.mark.parametrize("term", [*PVA.pairs, *COPOLYMER.pairs])
def test_no_pair_term_leaves_the_range_of_its_integers(term):
    r = jnp.linspace(term.closest, term.cutoff, 2000)
    energy, repulsion = term.law(r**2)
    assert (
        max(np.abs(each).max() for each in (energy, repulsion * r, repulsion * r**2))
        < term.strongest
    )


def test_a_straight_chain_is_at_rest():
    frame = chain_frame(np.outer(range(8), [0.5, 0, 0]), 8 * np.eye(3), 8)
    assert np.abs(evaluate(frame, PVA)[0].force).max() < 1e-3


def test_angle_tables_as_users_save_them(tmp_path):
    rows = [f"{n + 1}\t{45 * n} {n} -0.5  # note" for n in range(5)]
    table = [
        "# title",
        "",
        "FIRST",
        "N 5 FP 0 0",
        "",
        *rows,
        "",
        "SECOND",
        "n 2",
        "1 0 7 0",
        "2 180 7 0",
    ]
    path = tmp_path / "angles.table"
    path.write_bytes("\r\n".join(table).encode("utf-8-sig"))
    assert read_angle_table(path, "FIRST")[3].tolist() == [135, 3, -0.5]
    assert read_angle_table(path, "SECOND").tolist() == [[0, 7, 0], [180, 7, 0]]
    with pytest.raises(PolyjaxError, match="FIRST, SECOND"):
        read_angle_table(path)
    for lines, message in (
        (table[:8], "promises '5' rows, and 3"),
        (["X", "N 4", *rows], "to 135"),
    ):
        path.write_text("\n".join(lines))
        with pytest.raises(PolyjaxError, match=message):
            read_angle_table(path)
