"""How well, and how repeatably, does `ae` find the crystal? See README.md."""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

import polyjax
from polyjax import samples
from polyjax.crystal import PAPER, ROBUST, Probe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trajectory", nargs="?", default=samples.PVA_TRAJECTORY)
    parser.add_argument("--chord", type=int)
    parser.add_argument("--method", choices=["robust", "paper"], default="robust")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument(
        "--yardstick", type=float, nargs=2, default=[3.2, 0.68], metavar=("R", "AO")
    )
    parser.add_argument(
        "--labels", type=Path, help="a CSV file of atom_id and c_label, used instead"
    )
    options = parser.parse_args()

    frames = polyjax.read(options.trajectory)
    first, last = frames[0], frames[-1]
    if options.labels:
        table = np.genfromtxt(options.labels, delimiter=",", names=True)
        truth = table["c_label"][np.argsort(table["atom_id"])] == 1
    else:
        ruler = Probe.for_frame(last, options.chord, R_max=options.yardstick[0])
        *_, measured = ruler.measure(last)
        truth = np.asarray(measured.orientation)[: len(last)] > options.yardstick[1]

    probe = Probe.for_frame(first, options.chord)
    method = PAPER if options.method == "paper" else ROBUST
    finals = []
    print(f"yardstick: {truth.mean():.1%}\nseed  first frame  last frame  F1     final loss")
    for seed in range(options.seeds):
        model = polyjax.fit_crystal(frames, probe, method, seed=seed)
        start, end = (np.asarray(model.label(frame).ae) == 1 for frame in (first, last))
        score, loss = f1_score(truth, end), model.losses["autoencoder"][:, -1, 1].mean()
        print(
            f"{seed:<5} {start.mean():<12.2%} {end.mean():<11.1%} {score:.3f}  {loss:.4f}",
            flush=True,
        )
        finals.append(end)
    difference = max(((a != b).mean() for a, b in combinations(finals, 2)), default=0)
    print(f"two seeds differ on at most {difference:.2%} of the beads")


if __name__ == "__main__":
    main()
