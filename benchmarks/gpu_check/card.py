"""Compiling for a card that is not there, from the description that XLA's CUDA plugin carries."""

import inspect
import mmap
import os
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np
from jax.experimental import topologies
from jax.sharding import Mesh, SingleDeviceSharding

A100 = "NVIDIA A100-SXM4-40GB"


class Call(NamedTuple):
    """A jitted function, and arguments whose arrays count only by their shapes."""

    kernel: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class _Reached(Exception):
    pass


def first_call(owner: object, name: str, work: Callable[[], object]) -> Call:
    """Run `work` until it calls the kernel `owner.name`, which is not run."""
    kernel = getattr(owner, name)

    def stop(*args: Any, **kwargs: Any) -> None:
        raise _Reached(Call(kernel, args, kwargs))

    try:
        with mock.patch.object(owner, name, stop):
            work()
    except _Reached as reached:
        return reached.args[0]
    raise RuntimeError(f"{name} was never called.")


def described_device(card: str) -> Any:
    """Must come before JAX's first computation, which reads the flags."""
    tools = distribution("nvidia-cuda-nvcc-cu12").locate_file("nvidia/cuda_nvcc")
    os.environ["XLA_FLAGS"] = f"--xla_gpu_autotune_level=0 --xla_gpu_cuda_data_dir={tools}"
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_compilation_cache", False)
    library = distribution("jax-cuda12-pjrt").locate_file("jax_plugins/xla_cuda12")
    with (
        Path(str(library), "xla_cuda_plugin.so").open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as plugin,
    ):
        if (named := plugin.find(f'device_description_str: "{card}"'.encode())) < 0:
            raise SystemExit(f"XLA has no description of a card named {card}.")
        text = plugin[plugin.rfind(b"gpu_device_info {", 0, named) : plugin.find(b"\0", named)]
    layout = topologies.get_topology_desc("", "cuda", target_config=text.decode(), topology="1x1x1")
    return layout.devices[0]


def compile_call(call: Call, device: Any) -> jax.stages.Compiled:
    def placed(leaf: Any) -> Any:
        if isinstance(leaf, Mesh):
            return Mesh([device], leaf.axis_names, leaf.axis_types)
        if not isinstance(leaf, jax.Array | np.ndarray | jax.ShapeDtypeStruct):
            return leaf
        kind = jax.typeof(leaf)
        return jax.ShapeDtypeStruct(kind.shape, kind.dtype, sharding=SingleDeviceSharding(device))

    args, kwargs = jax.tree.map(placed, (call.args, call.kwargs))
    jitted = inspect.unwrap(call.kernel, stop=lambda function: hasattr(function, "trace"))
    return jitted.trace(*args, **kwargs).lower(lowering_platforms=("cuda",)).compile()
