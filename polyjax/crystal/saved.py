"""Analysed frames on disk, by which the jobs of a split run hand their work to the merge."""

from dataclasses import replace
from pathlib import Path

import jax
import numpy as np

from polyjax.crystal.labelling import LabelledFrame
from polyjax.runtime.disk import atomic
from polyjax.system.box import Box


def save_labelled(path: Path, labelled: LabelledFrame) -> None:
    """With the frame, so that the merge need not parse the trajectory again."""
    frame, box = labelled.frame, labelled.frame.box
    own = {"positions": frame.positions, "types": frame.types, "molecules": frame.molecules}
    own |= {"step": np.array(frame.step), "matrix": box.matrix, "origin": box.origin}
    with atomic(path) as draft:
        named = {name: array for name, array in own.items() if array is not None}
        np.savez(draft, *jax.tree.leaves(tuple(labelled[1:])), allow_pickle=False, **named)


def load_labelled(path: Path, like: LabelledFrame) -> LabelledFrame:
    """`like` is any labelled frame of the same run."""
    others, layout = jax.tree.flatten(tuple(like[1:]))
    with np.load(path) as saved:
        frame = replace(
            like.frame,
            positions=saved["positions"],
            box=Box(saved["matrix"], saved["origin"], like.frame.box.periodic),
            step=int(saved["step"]),
            types=saved.get("types"),
            molecules=saved.get("molecules"),
        )
        leaves = [saved[f"arr_{number}"] for number in range(len(others))]
    return LabelledFrame(frame, *jax.tree.unflatten(layout, leaves))
