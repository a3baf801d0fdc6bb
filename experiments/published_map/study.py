"""Does polyjax find the authors' map of copolymer aggregates again? See README.md."""

import argparse
from pathlib import Path

import numpy as np
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist

import polyjax
from polyjax.morphology import Lens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", type=Path, help="snapshots of sites")
    parser.add_argument("published", type=Path, help="a CSV file with their Z0 and Z1, in order")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()

    frames = list(polyjax.read(options.sites))
    table = np.genfromtxt(options.published, delimiter=",", names=True)
    published = np.column_stack([table["Z0"], table["Z1"]])
    lens = Lens.for_frame(frames[0], beads_per_site=1)

    def fit_and_place(fitted: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        model = polyjax.fit_morphology([frames[i] for i in np.flatnonzero(fitted)], lens, seed=seed)
        placed = [model.place(frame) for frame in frames]
        return np.array([each.coordinates for each in placed]), np.array(
            [each.novelty for each in placed]
        )

    print("seed  disparity  R2 left out  highest novelty left out")
    for seed in range(options.seeds):
        places, _ = fit_and_place(np.ones(len(frames), bool), seed)
        disparity = procrustes(published, places)[2]

        left_out = np.random.default_rng(seed).permutation(len(frames)) < len(frames) // 4
        places, novelty = fit_and_place(~left_out, seed)
        nearest = np.argsort(cdist(places[left_out], places[~left_out]))[:, :3]
        errors = published[~left_out][nearest].mean(axis=1) - published[left_out]
        r2 = 1 - (errors**2).mean() / published[left_out].var(axis=0).mean()
        print(f"{seed:<5} {disparity:<10.3f} {r2:<12.3f} {novelty[left_out].max():.2f}", flush=True)


if __name__ == "__main__":
    main()
