"""Writing LAMMPS data files."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from jaxtyping import Float, Int

from polyjax.io.digits import format_rows
from polyjax.system.frame import Frame


def data_file(
    frame: Frame,
    style: str,
    types: Int[np.ndarray, " beads"],
    groups: Mapping[str, np.ndarray],
    others: Sequence[np.ndarray] = (),
    velocities: Float[np.ndarray, "beads 3"] | None = None,
) -> Iterator[bytes]:
    """The pieces of a data file, with all masses 1.

    Args:
        frame: A tilted box is turned upright.
        style: An atom style whose columns begin with id, mol and type.
        types: From 1.
        groups: Rows of the frame for each `bond` or `angle`.
        others: The style's columns between the type and x.
        velocities: In the axes of the upright box.
    """
    box, cell, chains = frame.box, frame.box.upright, frame.chains
    tilts = "{:.17g} {:.17g} {:.17g} xy xz yz".format(*cell[[1, 2, 2], [0, 0, 1]])
    header = [
        f"LAMMPS data file from polyjax, timestep = {frame.step}\n",
        f"{len(frame)} atoms\n{types.max()} atom types",
        *(f"{len(rows)} {name}s\n1 {name} types" for name, rows in groups.items()),
        "",
        *(f"0 {cell[axis, axis]:.17g} {name}lo {name}hi" for axis, name in enumerate("xyz")),
        *[tilts] * bool(np.abs(np.tril(cell, -1)).max() > 1e-6),
        *([] if others else ["\nMasses\n", *(f"{n + 1} 1" for n in range(types.max()))]),
        f"\nAtoms # {style}\n\n",
    ]
    yield "\n".join(header).encode()
    images, fractions = np.divmod(box.fractional(frame.positions - box.origin), 1)
    molecules = chains.by_row(chains.strand_of + 1, len(frame), 0)
    yield from format_rows(
        [frame.ids, molecules, types, *others, *(fractions @ cell).T, *images.astype(int).T]
    )
    if velocities is not None:
        yield b"\nVelocities\n\n"
        yield from format_rows([frame.ids, *velocities.astype(float).T])
    for name, rows in groups.items():
        if len(rows):
            yield f"\n{name.title()}s\n\n".encode()
            numbers = np.arange(1, len(rows) + 1)
            yield from format_rows([numbers, np.ones_like(numbers), *frame.ids[rows].T])


def viewer_topology(frame: Frame) -> bytes:
    """The bonds, and beads one bond wide, for a viewer to show a dump with."""
    bonds = frame.chains.bonds if frame.bonds is None else frame.bonds
    width = np.median(np.linalg.norm(frame.bond_vectors(bonds), axis=1))
    types = np.unique(frame.type_names, return_inverse=True)[1] + 1
    others = [np.full(len(frame), width, np.float32), np.ones(len(frame), int)]
    return b"".join(data_file(frame, "bpm/sphere", types, {"bond": bonds}, others))
