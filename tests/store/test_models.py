import errno
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from polyjax import PolyjaxError, load_model
from polyjax.store import models
from tests.systems import chain_frame

DATA = Path(__file__).parents[1] / "data"


def test_a_reloaded_model_gives_the_same_labels(sample, sample_model, tmp_path):
    sample_model.save(tmp_path / "model")
    for found, expected in zip(
        load_model(tmp_path / "model").label(sample[-1]),
        sample_model.label(sample[-1]),
        strict=True,
    ):
        np.testing.assert_array_equal(found, expected)
    files = filter(Path.is_file, tmp_path.rglob("*"))
    assert not any(tmp_path.name.encode() in file.read_bytes() for file in files)
    with pytest.raises(PolyjaxError, match="exists already"):
        sample_model.save(tmp_path / "model")


def test_a_crystal_model_of_format_1_gives_the_labels_it_gave(sample):
    labels = load_model(DATA / "crystal_model_v1").label(sample[-1])
    expected = np.load(DATA / "crystal_model_v1_labels.npz")["schemes"]
    changed = (np.array(labels.schemes) != expected).sum(axis=1)
    # Rounding differs by device, and the lattice test has the last word on `ae`.
    assert changed[0] <= 0.005 * len(expected[0]) and (changed[1:] <= 2).all()
    by_alignment = replace(load_model(DATA / "crystal_model_v1"), needs_lattice=False)
    assert (by_alignment.label(sample[-1]).ae != expected[0]).sum() <= 2


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(DATA / "crystal_model_v1", tmp_path / "model")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, "Upgrade polyjax"), ({"descriptor": {"size": 3}}, "damaged")],
)
def test_a_foreign_definition_is_refused(copy, change, message):
    definition = json.loads((copy / "model.json").read_text())
    (copy / "model.json").write_text(json.dumps(definition | change))
    with pytest.raises(PolyjaxError, match=message):
        load_model(copy)


def test_a_changed_bit_in_the_weights_or_a_changed_definition_is_refused(copy, tmp_path):
    model, saved, other = models.load(copy), tmp_path / "saved", tmp_path / "other"
    models.save(saved, model)
    definition = json.loads((saved / "model.json").read_text())
    (saved / "model.json").write_text(json.dumps(definition, sort_keys=True))
    assert definition["format_version"] == 1 and load_model(saved).only_phase is None

    (saved / "model.json").write_text(json.dumps(definition | {"only_phase": "melt"}))
    model.arrays["column_scale"].view(np.uint8)[0] ^= 1
    models.save(other, model)
    (other / "model.json").write_text(json.dumps(definition))
    for folder in (saved, other):
        with pytest.raises(PolyjaxError, match="does not match its checksum"):
            load_model(folder)


def test_a_full_disk_is_an_error_of_the_system_and_leaves_no_model(tmp_path, monkeypatch):
    def full(*_):
        raise ValueError(f"RESOURCE_EXHAUSTED: Failed to write: {os.strerror(errno.ENOSPC)}")

    monkeypatch.setattr("orbax.checkpoint.PyTreeCheckpointer.save", full)
    with pytest.raises(OSError) as raised:
        models.save(tmp_path / "model", models.Stored("test", {}, {"weights": np.arange(3)}))
    assert raised.value.errno == errno.ENOSPC and not any(tmp_path.iterdir())


def test_missing_parts_are_named(copy):
    shutil.rmtree(copy / "weights")
    with pytest.raises(PolyjaxError, match="damaged"):
        load_model(copy)
    with pytest.raises(PolyjaxError, match="is not a model"):
        load_model(copy.parent)


def test_a_morphology_model_of_format_1_gives_the_places_it_gave():
    stored = np.load(DATA / "morphology_model_v1_frames.npz")
    *frames, micelles = map(chain_frame, stored["positions"], stored["sides"], [20] * 5)
    model = load_model(DATA / "morphology_model_v1")
    expected = np.loadtxt(DATA / "morphology_model_v1_places.txt")
    found = [model.place(frame).coordinates for frame in frames]
    np.testing.assert_allclose(found, expected, atol=1e-3 * np.ptp(model.training_coordinates))
    assert model.name_at(model.place(micelles).coordinates) == "micelles"
