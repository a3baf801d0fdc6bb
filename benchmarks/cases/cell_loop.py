"""The fingerprint's shell sums as a scalar loop over linked cells, compiled by numba."""

import numba
import numpy as np


@numba.njit
def shell_sums(
    positions: np.ndarray, directions: np.ndarray, side: float, dr: float, bins: int
) -> np.ndarray:
    """The sums of cos^2 and the counts. The box must be three cutoffs wide."""
    cutoff = bins * dr
    n = int(side / cutoff)
    cells = np.minimum((positions * (n / side)).astype(np.int64), n - 1)
    keys = (cells[:, 0] * n + cells[:, 1]) * n + cells[:, 2]
    order = np.argsort(keys)
    starts = np.searchsorted(keys[order], np.arange(n**3 + 1))
    x, u = positions[order], directions[order]
    totals = np.zeros((2, len(x), bins))
    for i, row in enumerate(order):
        for neighbor in range(27):
            a = cells[row, 0] + neighbor // 9 - 1
            b = cells[row, 1] + neighbor // 3 % 3 - 1
            c = cells[row, 2] + neighbor % 3 - 1
            x0, y0, z0 = x[i, 0] - a // n * side, x[i, 1] - b // n * side, x[i, 2] - c // n * side
            key = (a % n * n + b % n) * n + c % n
            for j in range(starts[key], starts[key + 1]):
                squared = (x[j, 0] - x0) ** 2 + (x[j, 1] - y0) ** 2 + (x[j, 2] - z0) ** 2
                if squared < cutoff**2:
                    shell = min(int(np.sqrt(squared) / dr), bins - 1)
                    totals[0, row, shell] += (
                        u[i, 0] * u[j, 0] + u[i, 1] * u[j, 1] + u[i, 2] * u[j, 2]
                    ) ** 2
                    totals[1, row, shell] += 1
    return totals
