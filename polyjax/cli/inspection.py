"""experiment=inspect: what files hold, and what an analysis would make of them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from polyjax import samples
from polyjax.config import InspectSettings
from polyjax.crystal import Probe
from polyjax.crystal.polymer import PolymerFrames, with_key_frames
from polyjax.device import check_cutoff, mean_neighbors
from polyjax.errors import PolyjaxError
from polyjax.io import Trajectory
from polyjax.io.formats import open_source
from polyjax.io.inputs import DataSettings, paths_of, select_frames
from polyjax.io.reading import find_files, join_sources
from polyjax.io.selection import Selection
from polyjax.store.workspace import Workspace, run_in
from polyjax.system.frame import Frame

NAME = "inspect"

_MOST_FILES, _MOST_BYTES = 16, 2**28
_SHAPES = {None: "no regular stretches", 1: "straight stems", 2: "zig-zag stems"}

# Of crystal_ae on two cores, from docs/performance.md.
_FIXED_SECONDS, _SECONDS_PER_BEAD, _SECONDS_PER_NEIGHBOR = 30, 1.1e-6, 2.8e-9
_FIXED_BYTES, _BYTES_PER_BEAD, _WRITTEN_PER_BEAD = 1.6e9, 700, 85
_FRAMES_SEEN_TWICE = 7  # by training and the report

_Facts = Iterator[tuple[str, str, dict[str, Any]]]
"""Lines to print, as a heading and a text, and what each adds to the summary."""


def run(settings: InspectSettings, folder: Path) -> None:
    files = find_files(paths_of(settings.data, samples.PVA_TRAJECTORY))
    inputs = [*files, settings.data.topology]
    run_in(folder, NAME, settings, inputs, [], partial(_inspect, settings, files))


def _inspect(settings: InspectSettings, files: list[Path], workspace: Workspace) -> dict[str, Any]:
    data, lines, findings = settings.data, [], dict[str, Any]()
    with workspace.stage("inspect"):
        some = files if len(files) <= _MOST_FILES else [*files[: _MOST_FILES - 1], files[-1]]
        trajectory = _open(some, data)
        if some != files and any(len(entry.source.parts) > 1 for entry in trajectory.entries):
            trajectory = _open(files, data)  # a frame needs the file of every processor
        problems: list[str] = []
        for heading, text, found in _facts(trajectory, files, data.frames, problems):
            lines.append((heading, text))
            findings |= found
    problems = trajectory.notes + problems
    lines += [("Problem", " ".join(problem.split())) for problem in problems] or [
        ("Problems", "none")
    ]
    answer = "\n".join(f"{heading:<10} {text}" for heading, text in lines)
    return workspace.summarise(
        {"answer": answer, "problems": problems, "resumed_from": 0} | findings
    )


def _open(files: list[Path], data: DataSettings) -> Trajectory:
    sources = [open_source(file, _MOST_BYTES / len(files)) for file in files]
    selection = Selection.parse(data.types, data.molecules)
    return join_sources(sources, data.topology, selection, data.runs, data.periodic)


def _facts(
    trajectory: Trajectory, files: list[Path], wanted: str | None, problems: list[str]
) -> _Facts:
    sources = trajectory.sources
    formats = ", ".join(dict.fromkeys(source.FORMAT for source in sources))
    size = sum(file.stat().st_size for file in files)
    name = str(files[0]) if len(files) == 1 else f"{len(files):,} files"
    yield (
        "File",
        f"{name}: {formats}, {_bytes(size)}",
        {"format": formats, "length_unit": trajectory.unit},
    )

    scanned = sum(source.path.stat().st_size * source.share_scanned for source in sources)
    are_all_open = len(sources) == len(files) or len(files) <= _MOST_FILES
    is_whole = are_all_open and all(source.share_scanned == 1 for source in sources)
    n_frames = len(trajectory) if is_whole else round(len(trajectory) * size / scanned)
    if is_whole:
        trajectory = select_frames(trajectory, wanted)
        n_frames = len(trajectory)
    trajectory = trajectory.holding([0, -1])
    first, last = trajectory[0], trajectory[-1] if len(trajectory) > 1 else None
    count = f"{n_frames:,}" if is_whole else f"about {n_frames:,}, judging by the start"
    steps = f"from step {first.step:,}" + (f" to {last.step:,}" if last and is_whole else "")
    yield "Frames", f"{count}, {steps}", {"frames": n_frames, "frames_estimated": not is_whole}
    if (n_runs := len(set(trajectory.runs.tolist()))) > 1:
        text = f"{'' if are_all_open else 'at least '}{n_runs:,}, which are analysed side by side"
        yield "Runs", f"{text}; data.runs=joined makes them stages of one", {"runs": n_runs}
    yield from _system(first, trajectory.unit)
    try:
        yield from _polymer(trajectory, n_frames, problems)
    except PolyjaxError as error:
        problems.append(str(error))


def _system(frame: Frame, unit: str | None) -> _Facts:
    box = frame.box
    sides = " x ".join(f"{side:.5g}" for side in np.linalg.norm(box.matrix, axis=1))
    is_tilted = np.count_nonzero(box.matrix.round(9)) > 3
    open_sides = "".join(axis for axis, wraps in zip("xyz", box.periodic, strict=True) if not wraps)
    shape = ("tilted, " if is_tilted else "") + (
        f"open in {open_sides}" if open_sides else "periodic"
    )
    yield "Box", f"{sides} ({unit or 'no unit stated'}), {shape}", {"box": box.matrix.tolist()}
    text = f"{len(frame):,}"
    if frame.types is not None:
        text += "; types " + _most_common(frame.types.tolist(), "{1} ({0:,})")
    if frame.molecules is not None:
        text += f"; molecules {frame.molecules.min()} to {frame.molecules.max()}"
    yield "Beads", text, {"beads": len(frame)}


def _polymer(trajectory: Trajectory, n_frames: int, problems: list[str]) -> _Facts:
    first = trajectory[0]
    chains = first.chains
    if len(chains):
        source = "the bonds" if first.bonds is not None else "`mol` and id order"
        sizes = _most_common(chains.lengths.tolist(), "{0:,} of {1:,}")
        text = (
            f"{len(chains):,}, from {source}: {sizes} beads; {chains.closed.sum():,} closed; "
            f"{len(first) - chains.site_sizes.sum():,} beads are in no backbone"
        )
        yield "Chains", text, {"strands": len(chains)}
        lengths = np.linalg.norm(first.centred_on(chains).bond_vectors(chains.bonds), axis=1)
        yield (
            "Bonds",
            "{:.3g} to {:.3g}, median {:.3g}".format(*np.quantile(lengths, [0, 1, 0.5])),
            {},
        )

    # Of separate runs, the first is described.
    one_run = trajectory[np.flatnonzero(trajectory.runs == trajectory.runs[0]).tolist()]
    one_run, key_frames = with_key_frames(one_run)
    probe = Probe.for_frames(key_frames)
    descriptor = probe.descriptor
    chosen = {key: getattr(descriptor, key) for key in ("R_max", "dr", "n_max", "chord")}
    shape = _SHAPES.get(probe.period, f"a helix of {probe.period} bonds a turn")
    text = f"scale {probe.scale:g}, {shape}: " + " ".join(f"{k}={v:g}" for k, v in chosen.items())
    yield "Chosen", text, {"bond_length": probe.bond_length, "scale": probe.scale, **chosen}

    frames = PolymerFrames(one_run, probe)
    analysed = frames.n_analysed
    problems += frames.notes
    if lengths.max() > probe.longest_bond:
        probe.check_bonds(first, int(chains.bonds[lengths.argmax(), 0]))
    neighbors = mean_neighbors(analysed, check_cutoff(first, descriptor.R_max), descriptor.R_max)
    per_frame = len(first) * _SECONDS_PER_BEAD + analysed * neighbors * _SECONDS_PER_NEIGHBOR
    seconds = _FIXED_SECONDS + (n_frames + min(n_frames, _FRAMES_SEEN_TWICE)) * per_frame
    memory = _FIXED_BYTES + len(first) * _BYTES_PER_BEAD
    duration = f"{seconds / 3600:.1f} h" if seconds > 5400 else f"{max(seconds / 60, 1):.0f} min"
    text = (
        f"crystal_ae takes roughly {duration} on two CPU cores and {_bytes(memory)} of memory, and "
        f"writes {_bytes(n_frames * len(first) * _WRITTEN_PER_BEAD)} of labels"
    )
    yield (
        "Cost",
        text,
        {
            "analysed_beads": analysed,
            "estimated_seconds": round(seconds),
            "estimated_bytes": round(memory),
        },
    )


def _most_common(values: Iterable[object], layout: str) -> str:
    counts = Counter(values)
    listed = [layout.format(count, value) for value, count in counts.most_common(8)]
    return ", ".join(listed + ["..."] * (len(counts) > len(listed)))


def _bytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"
