"""Pictures of sites as shaded spheres, coloured by their place on the local map."""

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from polyjax.report.page import CAMERA
from polyjax.system.frame import Frame

MONOMER_COLORS = {"A": "#e8833a", "B": "#7fa8cf"}

_LIGHT = np.array([-0.35, 0.45, 0.82])
_MOST_SPHERES = 50_000


def render(
    sites: Frame, colors: Float[np.ndarray, "sites 3"], radius: float, pixels: int
) -> Float[np.ndarray, "pixels pixels 4"]:
    """An RGBA image of the box, shifted so that its faces cut through as few sites as they can."""
    box = sites.box
    fractions = box.fractional(sites.positions - box.origin)
    for axis in np.flatnonzero(box.periodic):
        counts, edges = np.histogram(fractions[:, axis] % 1, 32, (0, 1))
        emptiest = ndimage.uniform_filter1d(counts.astype(float), 3, mode="wrap").argmin()
        fractions[:, axis] = (fractions[:, axis] - edges[emptiest : emptiest + 2].mean()) % 1
    seen = (fractions - 0.5) @ box.matrix @ CAMERA.T
    return render_spheres(
        seen, colors, radius, float(np.abs(box.matrix @ CAMERA.T).sum(axis=0)[:2].max()), pixels
    )


def render_spheres(
    seen: Float[np.ndarray, "sites 3"],
    colors: Float[np.ndarray, "sites 3"],
    radius: float,
    width: float,
    pixels: int,
) -> Float[np.ndarray, "pixels pixels 4"]:
    """An RGBA image, this wide, of spheres placed to the right, upwards and towards the viewer."""
    front = np.argsort(seen[:, 2])[-_MOST_SPHERES:]
    per_pixel = (width + 2 * radius) / pixels
    seen, colors, radius = seen[front] / per_pixel, colors[front], max(radius / per_pixel, 1.0)

    # Every sphere covers the same disc of pixels; where discs overlap, the nearest surface shows.
    reach = int(min(radius, pixels / 8))
    disc = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    disc = disc[(disc**2).sum(axis=1) <= radius**2]
    normals = np.column_stack(
        [disc / radius, np.sqrt(1 - ((disc / radius) ** 2).sum(axis=1).clip(max=1))]
    )
    x, y = np.moveaxis(
        (seen[:, None, :2] + disc + pixels / 2).astype(int).clip(0, pixels - 1), 2, 0
    )
    depths = seen[:, 2:] + radius * normals[:, 2]
    surface = np.full((pixels, pixels), -np.inf)
    np.maximum.at(surface, (y, x), depths)
    sphere, spot = np.nonzero(depths == surface[y, x])

    # What lies behind its surroundings is darker, which shows hollows and separate aggregates.
    hidden = (
        ndimage.maximum_filter(surface, 2 * reach + 1)[y, x][sphere, spot] - depths[sphere, spot]
    )
    shade = (0.55 + 0.45 * (normals @ _LIGHT).clip(min=0))[spot] * (
        1 - 0.45 * np.tanh(hidden / (5 * radius))
    )
    image = np.zeros((pixels, pixels, 4))
    image[y[sphere, spot], x[sphere, spot]] = np.column_stack(
        [colors[sphere] * shade[:, None], np.ones(len(spot))]
    )
    return image[::-1]
