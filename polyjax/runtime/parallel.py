"""Spreading work over all visible devices."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import cycle, product
from typing import Any, Generic, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from polyjax.process import release_freed_memory
from polyjax.runtime.xla import in_float32

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_AXIS, _END = "devices", object()
_MOST_ON_HOST = 4  # frames, which bounds the memory
_LARGE_FRAME = 2**19  # beads, beyond which memory counts for more than time


def devices() -> list[Any]:
    """All of this machine's, unless the user has chosen one with `jax.default_device`."""
    chosen = jax.config.values["jax_default_device"]
    if chosen is None:
        return jax.local_devices()
    return jax.local_devices(backend=chosen) if isinstance(chosen, str) else [chosen]


def shares(count: int) -> list[int]:
    """How many of so many items `on_devices` or `scatter` gives each device."""
    return [len(range(first, count, len(devices()))) for first in range(len(devices()))]


def on_devices(
    work: Callable[[_Item], Any],
    items: Iterable[_Item],
    then: Callable[[_Item, Any], Any] = lambda _, result: result,
    beads: int | None = None,
) -> Iterator[Any]:
    """`then(item, work(item))` for each item, in order, with the devices taking items in turn.

    One thread draws the items, each device has a thread for `work`, and `then` runs in a pool. So
    a device goes on with the next frame while the host reads, measures and writes others. Frames
    are dealt out whole: their loops differ in length, and so may their shapes.

    If their `beads` leave the room, a device has two threads. One frame then fills the pauses
    between the other's many small steps, which saves a quarter of a CPU's time.
    """
    chosen, items = jax.config.values["jax_default_device"], iter(items)
    # Naming the only device anew would compile everything a second time.
    available = devices() if len(devices()) > 1 else [chosen]
    is_large = beads is not None and beads > _LARGE_FRAME
    available = available * (1 if beads is None or is_large else 2)
    in_flight = len(available) + min(max(cores() // 2, 1), _MOST_ON_HOST)

    @in_float32
    def call(device: Any, function: Callable[..., Any], *inputs: Future) -> Any:
        arguments = [each.result() for each in inputs]
        if is_large:
            release_freed_memory()
        with jax.default_device(device):
            return _END if arguments and arguments[0] is _END else function(*arguments)

    reader, host = ThreadPoolExecutor(1), ThreadPoolExecutor(in_flight)
    workers = [ThreadPoolExecutor(1) for _ in available]
    pending: deque[Future] = deque()
    try:
        for device, worker in cycle(zip(available, workers, strict=True)):
            item = reader.submit(call, chosen, partial(next, items, _END))
            result = worker.submit(call, device, work, item)
            pending.append(host.submit(call, device, then, item, result))
            del item, result  # or they would outlive their turn
            if len(pending) == in_flight:
                if pending[0].result() is _END:
                    return
                yield pending.popleft().result()
    finally:
        # After Ctrl-C or an error, no further item is begun.
        for wait, pool in product((False, True), (reader, *workers, host)):
            pool.shutdown(wait, cancel_futures=True)


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class PerDevice(Generic[_Item]):
    """Arrays that are copied once to each device that asks for them."""

    def __init__(self, arrays: _Item) -> None:
        self._arrays, self._copies = jax.device_get(arrays), dict[Any, _Item]()

    def get(self) -> _Item:
        device = devices()[0]
        if device not in self._copies:
            self._copies[device] = jax.device_put(self._arrays)
        return self._copies[device]


def mesh_for(count: int) -> Mesh:
    """The devices that share a batch of so many members."""
    return Mesh(np.array(devices()[:count]), (_AXIS,))


def scatter(batch: Any, mesh: Mesh) -> Any:
    """Deal out the first axis in turn, repeating members until the devices have equally many."""

    def dealt(array: Any) -> np.ndarray:
        order = np.arange(len(array) + -len(array) % mesh.size).reshape(-1, mesh.size).T.ravel()
        return np.asarray(array)[order % len(array)]

    return shard(jax.tree.map(dealt, batch), mesh)


def shard(batch: _Item, mesh: Mesh) -> _Item:
    """Cut the first axis into a block for each device, without going through the host."""
    return jax.device_put(batch, NamedSharding(mesh, PartitionSpec(_AXIS)))


def replicate(arrays: Any, mesh: Mesh) -> Any:
    return jax.device_put(arrays, NamedSharding(mesh, PartitionSpec()))


def on_this_device(arrays: Any) -> Any:
    """From the host, or from any devices, to the first."""
    return jax.device_put(arrays, devices()[0])


def gather(batch: _Item, mesh: Mesh, count: int) -> _Item:
    """Back from `scatter`, on the host."""

    def collected(array: np.ndarray) -> np.ndarray:
        return array[np.arange(len(array)).reshape(mesh.size, -1).T.ravel()[:count]]

    return jax.tree.map(collected, jax.device_get(batch))


def on_shards(function: Callable[..., _Result], mesh: Mesh, n_sharded: int, n_shared: int) -> Any:
    """Run on each device's own part of the first arguments, with no word between devices."""
    specs = (PartitionSpec(_AXIS),) * n_sharded + (PartitionSpec(),) * n_shared
    return jax.shard_map(
        function, mesh=mesh, in_specs=specs, out_specs=PartitionSpec(_AXIS), check_vma=False
    )
