"""What a user waits for: whole commands, and the same analyses in Python, each in a new process.

`cold` has no compiled code yet, and `warm` finds that of the run before.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Row, require

_RUN = "-m", "polyjax.run"
_CALL = "import polyjax, polyjax.samples as s; polyjax.{}.tables"
_COMMANDS = {
    "--help": (*_RUN, "--help"),
    "inspect": (*_RUN, "experiment=inspect"),
    "crystal_ae": (*_RUN, "experiment=crystal_ae"),
    "crystal_ae, stored model": (*_RUN, "experiment=crystal_ae", "model=crystal_ae/model"),
    "crystal_ae, one chain fewer": (*_RUN, "data.molecules=[1-69]", "experiment=crystal_ae"),
    "morphology": (*_RUN, "experiment=morphology"),
    "morphology, stored model": (*_RUN, "experiment=morphology", "model=morphology/model"),
    "analyze_crystal": ("-c", _CALL.format("analyze_crystal(s.PVA_TRAJECTORY)")),
    "analyze_morphology": ("-c", _CALL.format("analyze_morphology(s.COPOLYMER_RUNS)")),
}
_ALSO_COLD = "inspect", "crystal_ae", "morphology"


def compare(count: int, repeats: int) -> Iterator[Row]:
    """The first so many commands, once each. PYTHONPATH can name another version to run."""
    with tempfile.TemporaryDirectory() as folder:
        for name, words in list(_COMMANDS.items())[:count]:
            output = [f"output={name.replace(', ', '-').replace(' ', '-')}", "overwrite=true"]
            arguments = [*words, *output * words[-1].startswith(("experiment", "model"))]
            for state in [", cold", ", warm"] if name in _ALSO_COLD and repeats else [""]:
                yield {"method": name + state} | _timed(arguments, Path(folder))


def _timed(arguments: list[str], folder: Path) -> Row:
    cache = {"JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")}
    cache["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | cache,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    require(status == 0, f"{' '.join(arguments)} failed")
    return {
        "seconds": round(time.perf_counter() - start, 2),
        "seconds_range": 0,
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "peak_gb": round(usage.ru_maxrss * 1024 / 1e9, 2),
    }
