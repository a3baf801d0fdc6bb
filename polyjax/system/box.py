"""The simulation box of a frame."""

from dataclasses import dataclass, field, replace

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from polyjax.arguments import as_numbers, checked
from polyjax.errors import PolyjaxError

FLATNESS = 1e-5
"""The thickness of a plane of beads, relative to its width: what rounding can leave."""


@checked
@dataclass(frozen=True, eq=False)
class Box:
    """A parallelepiped: `matrix` has the cell vectors as rows, starting from `origin`.

    >>> Box.from_array([10, 10, 10]).minimum_image(np.array([[9.0, 0, 0]])).tolist()
    [[-1.0, 0.0, 0.0]]
    """

    matrix: Float[np.ndarray, "3 3"]
    origin: Float[np.ndarray, "3"] = field(default_factory=lambda: np.zeros(3))
    periodic: tuple[bool, ...] = (True, True, True)
    is_stated: bool = True
    """False for one that was put around the beads of a file that says nothing of a box."""

    def __post_init__(self) -> None:
        for key in ("matrix", "origin"):
            object.__setattr__(self, key, np.array(getattr(self, key), float))
        is_finite = np.isfinite(self.matrix).all() and np.isfinite(self.origin).all()
        if not is_finite or self.volume <= 1e-9 * np.linalg.norm(self.matrix, axis=1).prod():
            raise PolyjaxError(
                f"The box with cell vectors {self.matrix.tolist()} has no finite volume.",
                "polyjax needs a three-dimensional box: check its bounds.",
            )

    @classmethod
    def from_array(cls, box: ArrayLike) -> "Box":
        """A periodic box from three lengths, or from a 3x3 matrix with cell vectors as rows."""
        values = as_numbers("box", box)
        if values.shape not in ((3,), (3, 3)):
            raise PolyjaxError(
                f"The box has shape {values.shape}.",
                "Give three lengths, or a 3x3 matrix with the cell vectors as rows.",
            )
        return cls(np.diag(values) if values.ndim == 1 else values)

    @classmethod
    @checked
    def around(cls, positions: Float[np.ndarray, "n 3"], is_stated: bool = False) -> "Box":
        """For a file without a box: open on all sides."""
        finite = np.nan_to_num(positions, posinf=0, neginf=0)  # the frame will name such a bead
        sides = np.ptp(finite, axis=0)
        margin = 0.01 * sides.max() or 1.0
        return cls(
            np.diag(sides + 2 * margin), finite.min(axis=0) - margin, (False,) * 3, is_stated
        )

    def opened_if_flat(self, positions: Float[np.ndarray, "n 3"]) -> "Box":
        """Open along z if this is the thin box of a two-dimensional simulation."""
        *widths, thickness = self.heights
        is_thin = self.periodic[2] and thickness < min(widths) and not self.matrix[:2, 2].any()
        if is_thin and len(positions) > 2 and np.ptp(positions[:, 2]) <= FLATNESS * min(widths):
            return replace(self, periodic=(*self.periodic[:2], False))
        return self

    @property
    def volume(self) -> float:
        return abs(float(np.linalg.det(self.matrix)))

    @property
    def heights(self) -> Float[np.ndarray, "3"]:
        """Distances between opposite faces."""
        return 1 / np.linalg.norm(np.linalg.inv(self.matrix), axis=0)

    @property
    def upright(self) -> Float[np.ndarray, "3 3"]:
        """The same cell, with its first vector along x and its second in the xy plane."""
        return np.linalg.cholesky(self.matrix @ self.matrix.T)

    def fractional(self, vectors: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "n 3"]:
        return vectors @ np.linalg.inv(self.matrix)

    @checked
    def wrap(self, positions: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "n 3"]:
        """The images inside the box."""
        return (
            positions
            - (np.floor(self.fractional(positions - self.origin)) * self.periodic) @ self.matrix
        )

    @checked
    def minimum_image(self, vectors: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "n 3"]:
        """The shortest image of each vector, for vectors under half of every height."""
        return vectors - (np.round(self.fractional(vectors)) * self.periodic) @ self.matrix

    def periodic_cell(
        self, positions: Float[np.ndarray, "n 3"], cutoff: float
    ) -> Float[np.ndarray, "3 3"]:
        """The cell, with its open sides stretched until no bead sees an image across them."""
        if all(self.periodic):
            return self.matrix
        extent = np.ptp(self.fractional(positions), axis=0) + cutoff / self.heights
        return self.matrix * np.where(self.periodic, 1, 2 * extent)[:, None]
