"""Chemical bonds from elements and distances, for files of atoms that list none.

The radii, the elements of atom names and the search are MDAnalysis's. Its rule is applied here to
whole arrays, because its `guess_bonds` visits each pair in Python.
"""

import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from jaxtyping import Float, Shaped

from polyjax.io.formats.mdanalysis import library
from polyjax.io.formats.source import Source
from polyjax.io.infer.box import Sides, known_bonds, with_sides
from polyjax.system.box import Box
from polyjax.system.chains import Bonds, bond_graph
from polyjax.system.frame import Frame

# Other atoms, such as metal ions and virtual sites, get no bonds.
_MOST_BONDS = {"H": 1, "B": 4, "C": 4, "N": 4, "O": 3, "F": 1, "SI": 6, "P": 6, "S": 6}
_MOST_BONDS |= {"CL": 4, "GE": 6, "SE": 6, "BR": 1, "I": 2}
_SECOND_ROW = ("C", "N", "O", "F")
_ANGSTROMS = {None: 1.0, "Å": 1.0, "nm": 10.0, "bohr": 0.529177}

_SHORTEST, _LONGEST = 0.3, 0.6  # of the sum of two van der Waals radii; 0.6 is VMD's rule
_LONGEST_IN_SECOND_ROW = 1.85  # Å
_ATOM_WIDTH = 3.0  # Å, by which atoms reach beyond an open side
_DENSEST = 0.3  # atoms per Å³; diamond has 0.18
_MOST_STRAYS = 0.002  # of the carbon and hydrogen atoms
_MOST_IN_TRIANGLES = 0.3  # of the bonds between heavy atoms: epoxides have fewer


def guess_bonds(source: Source, periodic: Sides | None) -> Frame | None:
    """A file's first frame with the bonds that its atoms must have, or None if they are unclear.

    The file's notes say which. Coarse-grained beads never pass, whatever they are called.
    """
    if source.unit not in _ANGSTROMS or (named := source.read_elements()) is None:
        return None
    frame, names = named
    if frame.bonds is not None or not np.char.startswith(np.char.upper(names), "C").any():
        return None
    if find_spec("MDAnalysis") is None:
        if {"C", "H"} <= set(names.tolist()):
            source.notes.append(
                f"{source.path} has no bonds. To have them found from elements and distances: "
                "pip install MDAnalysis"
            )
        return None
    elements = _elements(source.path, names)
    has_hydrogen = (elements == "H").any()
    if not has_hydrogen and len(known_bonds(frame)):
        return None
    if periodic is not None and frame.box.is_stated:
        frame = with_sides(frame, periodic)
    scale = _ANGSTROMS[source.unit]
    box = replace(frame.box, matrix=scale * frame.box.matrix)
    if len(frame) > _DENSEST * (box.heights + _ATOM_WIDTH * ~np.array(box.periodic)).prod():
        return None
    bonds, lengths, reaches = _close_pairs(source.path, scale * frame.positions, box, elements)
    is_long = np.isin(elements[bonds], _SECOND_ROW).all(axis=1) & (lengths > _LONGEST_IN_SECOND_ROW)
    if is_long.any() and not has_hydrogen:  # without full valences, overlaps would pass for bonds
        return None
    bonds, lengths, reaches = bonds[~is_long], lengths[~is_long], reaches[~is_long]
    if flaw := _flaw(elements, bonds, lengths, reaches):
        if has_hydrogen and 2 * len(bonds) > len(frame):
            source.notes.append(f"{source.path} has no bonds, and distances give none: {flaw}.")
        return None
    source.notes.append(
        f"{source.path}: {len(bonds):,} bonds were found from the elements and the distances in "
        "its first frame. Give data.topology to use those of the simulation."
    )
    return replace(frame, bonds=bonds)


def _elements(path: Path, names: Shaped[np.ndarray, " atoms"]) -> Shaped[np.ndarray, " atoms"]:
    """In capitals. A symbol such as Ca is taken as written, and a name such as CA is guessed."""
    kinds, kind_of = np.unique(names, return_inverse=True)
    with library(path, "MDAnalysis.guesser") as guessers:
        guess, symbols = guessers.DefaultGuesser(None).guess_atom_element, guessers.tables.SYMB2Z
        found = [
            name if name in symbols or name.upper() in _MOST_BONDS else guess(name)
            for name in (re.sub(r"^([CHNO])\d.*", r"\1", kind) for kind in kinds)  # C0 is carbon
        ]
    return np.char.upper(found)[kind_of]


def _close_pairs(
    path: Path,
    positions: Float[np.ndarray, "atoms 3"],
    box: Box,
    elements: Shaped[np.ndarray, " atoms"],
) -> tuple[Bonds, Float[np.ndarray, " bonds"], Float[np.ndarray, " bonds"]]:
    """The pairs near enough for a bond, their distances, and the sums of their radii, in Å."""
    rows = np.flatnonzero(np.isin(elements, list(_MOST_BONDS)))
    if len(rows) < 2:
        return np.empty((0, 2), int), np.empty(0), np.empty(0)
    kinds, kind_of = np.unique(elements[rows], return_inverse=True)
    with library(path) as mda:
        radii = np.array([mda.guesser.tables.vdwradii[kind] for kind in kinds])[kind_of]
        cutoff = 2 * _LONGEST * float(radii.max())
        cell = Box(box.periodic_cell(positions, cutoff))
        pairs = mda.lib.distances.self_capped_distance(
            cell.fractional(positions[rows]) % 1 @ cell.upright,
            cutoff,
            box=mda.lib.mdamath.triclinic_box(*cell.upright),
            method="pkdtree",
            return_distances=False,
        )
    pairs = np.unique(np.sort(pairs.reshape(-1, 2), axis=1), axis=0)
    bonds, reaches = rows[pairs], radii[pairs].sum(axis=1)
    vectors = box.minimum_image(positions[bonds[:, 1]] - positions[bonds[:, 0]])
    lengths = np.linalg.norm(vectors, axis=1)

    # A hydrogen bond can be as short, so a hydrogen keeps only its nearest heavy atom.
    is_hydrogen = elements[bonds] == "H"
    keep = (lengths < _LONGEST * reaches) & ~is_hydrogen.all(axis=1)
    by_length = np.flatnonzero(keep & is_hydrogen.any(axis=1))
    by_length = by_length[np.argsort(lengths[by_length], kind="stable")]
    nearest = np.unique(bonds[by_length][is_hydrogen[by_length]], return_index=True)[1]
    keep[np.delete(by_length, nearest)] = False
    return bonds[keep], lengths[keep], reaches[keep]


def _flaw(
    elements: Shaped[np.ndarray, " atoms"],
    bonds: Bonds,
    lengths: Float[np.ndarray, " bonds"],
    reaches: Float[np.ndarray, " bonds"],
) -> str | None:
    """Why no chemist would draw these bonds."""
    counts = np.bincount(bonds.ravel(), minlength=len(elements))
    strays = counts[np.isin(elements, ("C", "H"))] == 0
    if not len(bonds) or strays.sum() > _MOST_STRAYS * len(strays):
        return f"{strays.sum():,} carbon or hydrogen atoms have no neighbour"
    for element, most in _MOST_BONDS.items():
        if (found := counts[elements == element].max(initial=0)) > most:
            return f"an atom of {element.title()} would have {found} bonds"
    is_heavy = (elements[bonds] != "H").all(axis=1)
    if (odd := is_heavy & (lengths < _SHORTEST * reaches)).any():
        return f"two heavy atoms are {lengths[odd][0]:.2f} Å apart"
    graph = bond_graph(bonds[is_heavy, 0], bonds[is_heavy, 1], len(elements))
    if (graph @ graph).multiply(graph).nnz > _MOST_IN_TRIANGLES * graph.nnz:
        return "many atoms would form triangles"
    return None
