"""The device: what it can hold, its cache of compiled code, and how frames reach it."""

import logging
import math
import os
import platform
import warnings
import zlib
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from polyjax.arguments import checked
from polyjax.errors import PolyjaxError
from polyjax.runtime import compile_cache
from polyjax.system.cell import Cell, wrap
from polyjax.system.frame import Frame

MAX_MEAN_NEIGHBORS = 20_000

_FEWEST_ROWS = 8192  # small frames share their kernels, which take seconds to compile
_AMPLE_MEMORY = 28e9  # JAX takes three quarters of a card
_CACHE_BYTES = 2**30


def by_device(*, cpu: int, accelerator: int) -> int:
    """A batch size: small enough for a CPU's cache, or large enough to fill a GPU.

    `accelerator` is meant for a card of 40 GB, and is halved for each halving of that.
    """
    if jax.default_backend() == "cpu":
        return cpu
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", _AMPLE_MEMORY)
    return max(accelerator >> max(math.ceil(math.log2(_AMPLE_MEMORY / memory)), 0), cpu)


def device_name() -> str:
    device, count = jax.local_devices()[0], jax.local_device_count()
    name = "CPU" if device.platform == "cpu" else device.device_kind
    return name if count == 1 else f"{count} x {name}"


def unused_gpu_advice() -> str | None:
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    is_chosen = is_hidden or jax.config.values["jax_platforms"] == "cpu"
    if is_chosen or not any(Path("/dev").glob("nvidia[0-9]*")) or jax.default_backend() != "cpu":
        return None
    return (
        "This machine has an NVIDIA GPU that JAX cannot use, so the CPU does the work. Install the "
        f"CUDA build: pip install 'jax[cuda]=={jax.__version__}'"
    )


def check_gpu() -> None:
    """For a job that was given a GPU: on the CPU it would hold that card for days."""
    try:
        found = f"It uses the {jax.default_backend().upper()}."
        if jax.default_backend() != "cpu":
            return
        jax.devices("gpu")  # raises the reason
    except (RuntimeError, AssertionError) as error:
        found = str(error)[:300]
    raise PolyjaxError(
        f"This job asked for a GPU, and JAX cannot use one on {platform.node()}. {found}",
        f"Install the CUDA build, pip install 'jax[cuda]=={jax.__version__}', or leave out a "
        "broken node with hydra.launcher.exclude=. To run on CPUs, give hydra.launcher.gres=null.",
    )


def keep_compiled_code() -> None:
    """In the user's cache folder, unless JAX has been given another or told to keep none."""
    # XLA's own autotuning files would stop a GPU run wherever they cannot be written.
    jax.config.update("jax_persistent_cache_enable_xla_caches", "none")
    warnings.filterwarnings("always", compile_cache.FAILURE)
    if not isinstance(warnings.showwarning, partial):  # each job of a sweep comes here
        warnings.showwarning = partial(compile_cache.show_or_mend, warnings.showwarning)
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    # The nodes of a cluster share a home folder, and not always a kind of CPU.
    kind = zlib.crc32(repr(np.show_config("dicts").get("SIMD Extensions")).encode())
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    jax.config.update("jax_compilation_cache_dir", str(folder := base / "polyjax" / f"{kind:08x}"))
    # Under a limit of its own, JAX would make every job wait for one lock at each use.
    jax.config.update("jax_compilation_cache_max_size", -1)
    compile_cache.prune(folder, _CACHE_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    if jax.__version_info__ < (0, 12) and jax.default_backend() == "cpu":
        # Its native code takes its own tuning flags for a wrong CPU, and says so at every load.
        jax.config.update("jax_logging_level", "CRITICAL")
        logging.getLogger("jax").setLevel(logging.WARNING)


def rounded_up(size: float, steps_per_doubling: int) -> int:
    """One of a few sizes, so that the next frame finds its function already compiled."""
    return math.ceil(2 ** (math.ceil(steps_per_doubling * math.log2(size)) / steps_per_doubling))


def padded_size(rows: int) -> int:
    """The ladder of sizes that kernels are compiled for. It is finer where waste costs more."""
    return rounded_up(max(rows, _FEWEST_ROWS), 1 if rows <= 2**15 else 4 if rows <= 2**18 else 8)


@checked
def to_device(
    frame: Frame, cutoff: float, pad: bool = False
) -> tuple[Float[Array, "rows 3"], Cell]:
    """A frame's positions and cell in float32, ready for a neighbour search within `cutoff`.

    Positions are centred on the first bead and wrapped in float64. So no precision is lost far
    from the origin, and a translated or unwrapped copy of a frame gives the same numbers.
    With `pad`, rows of NaN are added up to a round size.
    """
    cell = check_cutoff(frame, cutoff)
    positions = frame.positions
    if pad:
        missing = padded_size(len(frame)) - len(frame)
        positions = np.pad(positions, ((0, missing), (0, 0)), constant_values=np.nan)
    with jax.enable_x64(True):
        return _centred(*jax.device_put((positions, cell)))


def check_cutoff(frame: Frame, cutoff: float) -> Float[np.ndarray, "3 3"]:
    """Refuse a search that could not end. Returns the cell that it would use."""
    if not 0 < cutoff < np.inf:
        raise PolyjaxError(f"The cutoff is {cutoff}.", "Give a positive length.")
    cell = frame.box.periodic_cell(frame.positions, cutoff)
    neighbors = mean_neighbors(len(frame), cell, cutoff)
    if neighbors > MAX_MEAN_NEIGHBORS:
        raise PolyjaxError(
            f"A radius of {cutoff:g} holds about {neighbors:,.0f} beads; "
            f"the limit is {MAX_MEAN_NEIGHBORS:,}.",
            "Give lengths in the units of the file.",
        )
    return cell


def mean_neighbors(n_beads: int, cell: Float[np.ndarray, "3 3"], cutoff: float) -> float:
    """How many beads a sphere would hold if they filled the cell evenly."""
    return float(n_beads / abs(np.linalg.det(cell)) * 4 / 3 * np.pi * np.float64(cutoff) ** 3)


@jax.jit
def _centred(
    positions: Float[Array, "beads 3"], cell: Cell
) -> tuple[Float[Array, "beads 3"], Cell]:
    return wrap((positions - positions[0]).T, cell).T.astype(jnp.float32), cell.astype(jnp.float32)
