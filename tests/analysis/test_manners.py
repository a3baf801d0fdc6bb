"""A call in Python leaves the process alone, keeps users' text, and names bad arguments."""

import csv
import inspect
import io
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pytest

import polyjax
from polyjax import Frame, PolyjaxError, md, samples
from polyjax.arguments import checked
from polyjax.io.annotated import open_annotated, read_columns
from polyjax.io.tables import csv_bytes, read_own_table, write_table
from polyjax.morphology.frames import FrameKey, FrameTable
from tests.io.files import MISREAD, frame_at

STATE = """
import logging, os, random, sys, warnings
import jax, matplotlib, numpy as np

def state():
    loggers = map(logging.getLogger, ["", "pymbar", "MDAnalysis.coordinates.AMBER"])
    return {
        "handlers": list(logging.root.handlers),
        "levels": [each.level for each in loggers],
        "environment": dict(os.environ),
        "random": random.getstate(),
        "numpy": repr(np.random.get_state()),
        "jax": [jax.config.values[name] for name in options],
        "warnings": list(warnings.filters),
        "matplotlib": repr(dict(dict.items(matplotlib.rcParams))),
    }

options = list(jax.config.values)
before = state()
from polyjax import load_model, md, read
from polyjax.learn.clustering import fit_mixtures, ward_split

model, topology, folder = sys.argv[1:]
load_model(model).save(folder)
read(topology)
md.integrators._jax_md()
points = np.random.default_rng(0).normal([0, 0.5], 0.5, (100, 2))
ward_split(points), fit_mixtures(points[None], 2, [0])
md.free_energy(points, md.Umbrellas(lambda x: x[0, 0], [0, 0.5], 4), 1.0, 3)
changed = [name for name, value in state().items() if value != before[name]]
assert not changed, changed
"""


def test_the_process_stays_as_it_was(tmp_path, monkeypatch):
    for name in ("KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK"):
        monkeypatch.delenv(name, raising=False)
    paths = MISREAD.parent / "crystal_model_v1", MISREAD / "chain_plain.tpr", tmp_path / "model"
    assert subprocess.run([sys.executable, "-c", STATE, *paths], check=False).returncode == 0


TEXTS = ["=1+1.gsd", "'=a", "''-a", "'a", "NA", "007", "nan", "1e5", "True", "#a#", " a ", "@a"]
TEXTS += ["a,b", 'a"b', '"a', "a\nb", "a\n#b", "a\rb", "a;b\tc", "a\u2028b", "é"]


@pytest.mark.parametrize("texts", [TEXTS, ["007"], ["NA"], ["True"]])
def test_text_comes_back_from_our_tables(tmp_path, texts):
    places = np.arange(len(texts)) - 1.0
    columns = {"file": texts, "archetype": texts, "Z0": places, "Z1": places * np.nan}
    table = read_own_table(content := csv_bytes(columns))
    assert table["file"].tolist() == table["archetype"].tolist() == texts
    assert table["Z0"].tolist() == places.tolist() and table["Z1"].isna().all()
    cells = [row[0] for row in csv.reader(io.StringIO(content.decode(), newline=""))]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)

    write_table(tmp_path / "map.csv", columns | {"Z1": places})
    entries = [FrameKey(text, 0, 1, "") for text in texts]
    found = FrameTable.read(tmp_path / "map.csv", ("z0", "z1"), 1).match(entries)
    assert {index: row["z0"] for index, row in found.items()} == dict(enumerate(places))


def test_no_type_name_disturbs_the_labels(tmp_path):
    frame = replace(frame_at(0), types=np.resize([*TEXTS, ""], 30))
    with open_annotated(tmp_path / "labels.lammpstrj") as writer:
        writer.append(frame, {"ae": np.arange(30)})
        writer.append(frame, {"ae": -np.arange(30)})
    (columns,) = read_columns(tmp_path / "labels.lammpstrj", [1])
    assert (-columns["ae"]).tolist() == list(range(30))


FRAME = frame_at(0)
UMBRELLAS = md.Umbrellas(lambda x: x[0, 0], [0, 1], 4)
CALLS = [
    (Frame.from_arrays, FRAME.positions, [9, 9, 9]),
    (polyjax.Box, np.eye(3)),
    (polyjax.Trajectory.from_frames, [FRAME]),
    (polyjax.read, samples.COPOLYMER_RUNS[0]),
    (polyjax.load_model, "absent"),
    (polyjax.load_result, "absent"),
    (polyjax.fit_crystal, "absent"),
    (polyjax.fit_morphology, "absent"),
    (polyjax.fingerprints, FRAME),
    (polyjax.neighbor_list, FRAME, 1.0),
    (polyjax.smooth_order, FRAME),
    (polyjax.structure_factor, FRAME),
    (polyjax.three_body, FRAME),
    (polyjax.crystal.find_domains, FRAME, np.ones(30, int)),
    (polyjax.morphology.find_aggregates, FRAME),
    (md.free_energy, np.zeros((9, 2)), UMBRELLAS, 1.0),
    (md.pva_melt, 2, 5),
    (md.Simulation, [FRAME], md.PVA, md.Langevin(), 1.0, [0]),
]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0].__name__)
def test_an_argument_of_the_wrong_kind_is_named(call):
    function, *arguments = call
    signature = inspect.signature(function)
    for name in signature.parameters:
        with pytest.raises(PolyjaxError, match=f"{name}|is no trajectory"):
            function(**signature.bind(*arguments).arguments | {name: object()})


@pytest.mark.parametrize(
    "call",
    [
        lambda: polyjax.read(samples.COPOLYMER_RUNS[0], types=3.5),
        lambda: polyjax.analyze_crystal(samples.COPOLYMER_RUNS[0], types=3.5),
        lambda: polyjax.load_result(None),
        lambda: polyjax.smooth_order(polyjax.Trajectory.from_frames([FRAME])),
        lambda: md.free_energy(np.full((9, 2), np.inf), UMBRELLAS, 1.0),
        lambda: md.pva_melt(2, 5, seed=-1),
        lambda: polyjax.fingerprints(FRAME, Rmax=3),
    ],
)
def test_other_bad_arguments_are_refused(call):
    with pytest.raises(PolyjaxError):
        call()


def test_numpys_numbers_serve_as_pythons():
    @checked
    def total(count: int, length: float, seeds: Sequence[int]):
        return count + length + sum(seeds)

    assert total(np.int32(2), np.float32(0.5), np.arange(3)) == total(2, np.array(0.5), (3,)) == 5.5
