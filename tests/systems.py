"""Constructed polymer systems whose right answers are known, and a plain dump writer."""

import numpy as np

from polyjax import Frame

TILTED = np.array([[9.0, 0, 0], [3.5, 8.0, 0], [-2.5, 3.0, 10.0]])


def walks(n_chains, length, cell, seed=0, stiffness=1.0, bond=0.5):
    """Persistent random walks from random places, not wrapped."""
    random = np.random.default_rng(seed)
    steps = random.normal(size=(length, n_chains, 3))
    for i in range(length):
        steps[i] += stiffness * steps[i - 1] * (i > 0)
        steps[i] /= np.linalg.norm(steps[i], axis=1, keepdims=True)
    starts = random.random((n_chains, 3)) @ cell
    return (starts + bond * steps.cumsum(axis=0)).transpose(1, 0, 2).reshape(-1, 3)


def chain_frame(positions, cell, length):
    return Frame.from_arrays(positions, cell, molecules=np.arange(len(positions)) // length + 1)


def rods(side=10, length=30, seed=0, noise=0.02):
    """A square lattice of straight chains along z, which fills its box."""
    lattice = np.mgrid[:side, :side, :length].reshape(3, -1).T * [0.9, 0.9, 0.5]
    lattice += np.random.default_rng(seed).normal(scale=noise, size=lattice.shape)
    return chain_frame(lattice, np.diag([0.9 * side, 0.9 * side, 0.5 * length + 0.4]), length)


def dump_text(frame, columns="id mol type x y z", order=None):
    """One frame as LAMMPS would write it."""
    (lx, _, _), (xy, ly, _), (xz, yz, lz) = frame.box.matrix
    x0, y0, z0 = frame.box.origin
    scaled = (frame.positions - frame.box.origin) @ np.linalg.inv(frame.box.matrix)
    wrapped = frame.box.origin + scaled % 1 @ frame.box.matrix
    values = {
        "id": frame.ids,
        "mol": frame.molecules,
        "type": np.ones(len(frame), int),
        "vx": np.zeros(len(frame)),
    }
    for suffix, array in {"": wrapped, "u": frame.positions, "s": scaled % 1, "su": scaled}.items():
        values |= {axis + suffix: column for axis, column in zip("xyz", array.T, strict=True)}
    rows = [
        " ".join(str(values[name][row]) for name in columns.split())
        for row in (range(len(frame)) if order is None else order)
    ]
    header = [
        "ITEM: TIMESTEP",
        str(frame.step),
        "ITEM: NUMBER OF ATOMS",
        str(len(frame)),
        "ITEM: BOX BOUNDS xy xz yz pp pp pp",
        f"{x0 + min(0, xy, xz, xy + xz)} {x0 + lx + max(0, xy, xz, xy + xz)} {xy}",
        f"{y0 + min(0, yz)} {y0 + ly + max(0, yz)} {xz}",
        f"{z0} {z0 + lz} {yz}",
        f"ITEM: ATOMS {columns}",
    ]
    return "\n".join(header + rows) + "\n"


def f1_score(labels, truth):
    labels, truth = np.asarray(labels) == 1, np.asarray(truth)
    return 2 * (labels & truth).sum() / (labels.sum() + truth.sum())
