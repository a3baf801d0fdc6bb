"""Periodic geometry on the device. A cell is a 3x3 matrix with the cell vectors as rows.

Vectors are stored with x, y and z on the *first* axis, where XLA vectorises them best. Products
with the cell are written out, because a GPU's matrix unit would round them to TF32.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

Cell = Float[Array, "3 3"]
Vectors = Float[Array, "3 *shape"]


def dot(a: Float[Array, "3 ..."], b: Float[Array, "3 ..."]) -> Float[Array, "..."]:
    """Scalar products along the first axis; the other axes broadcast."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def reciprocal(cell: Cell) -> Cell:
    """Rows whose scalar products with a vector are its fractional coordinates."""
    normals = jnp.cross(jnp.roll(cell, -1, axis=0), jnp.roll(cell, -2, axis=0))
    return normals / dot(cell[0], normals[0])


def heights(cell: Cell) -> Float[Array, "3"]:
    """Distances between opposite faces."""
    return 1 / jnp.linalg.norm(reciprocal(cell), axis=1)


def to_fractional(vectors: Vectors, cell: Cell) -> Vectors:
    return jnp.stack([dot(row, vectors) for row in reciprocal(cell)])


def to_cartesian(fractions: Vectors, cell: Cell) -> Vectors:
    return jnp.stack([dot(column, fractions) for column in cell.T])


def wrap(vectors: Vectors, cell: Cell) -> Vectors:
    """The images in the cell centred on zero: the shortest ones, if under half of every height."""
    return vectors - to_cartesian(jnp.round(to_fractional(vectors, cell)), cell)
