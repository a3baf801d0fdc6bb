"""What the machine or the command line gets wrong ends in a few lines, or does no harm."""

import errno
import gc
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from polyjax.cli import sequences
from polyjax.cli.arguments import quote_paths
from polyjax.runtime.interrupts import interruptible
from tests.results import summary


def test_a_full_disk_is_named_and_the_work_is_kept(command, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(sequences, "write_sequences_report", full)
        message = command("experiment=sequences", "count=2", "output=out")
    assert "disk is full" in message and "Free some space" in message
    assert list(Path("out").glob("unfinished/*/results/sequences.csv"))


def test_only_inspect_does_without_a_result_folder(command, monkeypatch, tmp_path):
    mkdir = Path.mkdir

    def read_only(path, *arguments, **named):
        if path.parts[:1] == ("outputs",):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))
        mkdir(path, *arguments, **named)

    monkeypatch.setattr(Path, "mkdir", read_only)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert command("experiment=inspect") is None
    assert summary(*tmp_path.glob("polyjax-*"))["beads"] == 7000
    assert "give an output= that you may write to" in command("experiment=sequences")


@pytest.mark.parametrize(
    ("value", "sweeping", "quoted"),
    [
        ("[T=1 (é).dump,run[12].dump]", False, "['T=1 (é).dump','run[12].dump']"),
        ("T=1.dump,é.dump", True, "'T=1.dump','é.dump'"),
        ("[a=1,b],[c,d]", True, "['a=1','b'],['c','d']"),
        ("a,b.dump", False, "'a,b.dump'"),
        ("[ab].dump", False, "'[ab].dump'"),
        ("['a,b',c]", False, "['a,b',c]"),
        ("choice(a,b)", True, "choice(a,b)"),
    ],
)
def test_file_names_are_quoted_for_hydra(value, sweeping, quoted):
    assert quote_paths(f"data.path={value}", sweeping) == f"data.path={quoted}"


def test_a_list_that_hydra_cannot_read_gets_an_example(command):
    assert "No file matches T=é" in command("experiment=inspect", "data.path=[T=é,b]")
    assert "['T=0.9.dump','b.dump']" in command("experiment=inspect", "data.path=['a',T=é]")


def test_ctrl_c_in_a_callback_of_the_garbage_collector_is_not_lost():
    def press(*_):
        gc.callbacks.remove(press)
        signal.raise_signal(signal.SIGINT)

    before, went_on = signal.signal(signal.SIGINT, signal.default_int_handler), False
    with pytest.raises(KeyboardInterrupt), interruptible():
        gc.callbacks.append(press)
        gc.collect()
        for _ in range(3000):
            time.sleep(0.01)
        went_on = True
    assert not went_on and signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_a_damaged_or_unusable_compile_cache_costs_only_time(tmp_path):
    def complaints(cache):
        code = (
            "import jax; from polyjax.device import keep_compiled_code; keep_compiled_code();"
            "jax.config.update('jax_persistent_cache_min_compile_time_secs', 0);"
            "jax.jit(lambda x: x + 1)(1.0)"
        )
        own = {name: value for name, value in os.environ.items() if not name.startswith("JAX_COMP")}
        own |= {"XDG_CACHE_HOME": str(cache), "MPLCONFIGDIR": str(tmp_path / "matplotlib")}
        return subprocess.run([sys.executable, "-c", code], env=own, capture_output=True).stderr

    assert not complaints(tmp_path)
    (entry,) = tmp_path.rglob("*lambda*-cache")
    entry.write_bytes(entry.read_bytes()[:50])
    assert not complaints(tmp_path) and entry.stat().st_size > 50
    assert not complaints(entry)  # no folder can be made below a file
