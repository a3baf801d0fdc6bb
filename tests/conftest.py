import gc
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import jax
import pytest
from hypothesis import settings

import polyjax
from polyjax import samples
from polyjax.runtime.maps import make_room_for_code

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Each worker keeps to its own cores, or XLA's threads would spin while they wait for one."""
    if hasattr(config, "workerinput") and hasattr(os, "sched_setaffinity"):
        number, count = int(config.workerinput["workerid"][2:]), config.workerinput["workercount"]
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, cores[number::count] or cores)
        # Splitting the code among threads would only add to the compiler's work.
        os.environ.setdefault("XLA_FLAGS", "--xla_cpu_parallel_codegen_split_count=1")


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """Compiling takes most of the time, and many tests, in each worker, compile the same."""
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    options = {
        "jax_compilation_cache_dir": os.environ.get(
            "JAX_COMPILATION_CACHE_DIR", f"{folder}/compiled"
        ),
        "jax_persistent_cache_min_compile_time_secs": 0.05,
    }
    for name, value in options.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)  # for the commands that tests start


@pytest.fixture(scope="session", autouse=True)
def rare_garbage_collection():
    """As in the command: full collections amid JAX's caches would take a tenth of the time."""
    gc.set_threshold(*gc.get_threshold()[:2], 1000)


@pytest.fixture
def no_figures(monkeypatch):
    """They take longer than the analysis."""
    for name in ("crystal", "morphology"):
        monkeypatch.setattr(f"polyjax.analysis.{name}.{name}_sections", lambda *_: [])


@pytest.fixture(autouse=True)
def room_for_compiled_code():
    """For the tests that compile with JAX directly."""
    make_room_for_code()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and jax.default_backend() != "gpu":
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def shared():
    """Trajectories that are too large for the repository, or belong to others."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def sample():
    return polyjax.read(samples.PVA_TRAJECTORY)


@pytest.fixture(scope="session")
def sample_model(sample):
    return polyjax.fit_crystal(sample)


@pytest.fixture(scope="session")
def runs():
    return polyjax.read(samples.COPOLYMER_RUNS)


@pytest.fixture(scope="session")
def runs_model(runs):
    return polyjax.fit_morphology(runs[::2], training_sites=3000)


@pytest.fixture
def compilations(caplog):
    """Within `with compilations() as names`, collects what JAX compiles."""

    @contextmanager
    def collect():
        names = []
        caplog.clear()
        jax.config.update("jax_log_compiles", True)  # for all threads
        try:
            yield names
        finally:
            jax.config.update("jax_log_compiles", False)
        names += [message for message in caplog.messages if message.startswith("Compiling")]

    return collect


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs a command in an empty folder; returns its error message, if any."""
    run = pytest.importorskip("polyjax.run", reason="needs Hydra")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "")
    monkeypatch.setattr(run, "_show_progress", lambda: None)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["polyjax", *arguments])
        try:
            run.main()
        except SystemExit as stop:
            return stop.code

    return call


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Writes text to a new file, whose name says nothing of its format."""

    def save(text):
        path = tmp_path_factory.mktemp("saved") / "run.txt"
        path.write_bytes(text.encode())
        return path

    return save
