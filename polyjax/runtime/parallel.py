"""Spreading work over all visible devices."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import cycle
from typing import Any, Generic, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from polyjax.runtime.xla import in_float32

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_AXIS = "devices"


def devices() -> list[Any]:
    """All of this machine's, unless the user has chosen one with `jax.default_device`."""
    chosen = jax.config.values["jax_default_device"]
    if chosen is None:
        return jax.local_devices()
    return jax.local_devices(backend=chosen) if isinstance(chosen, str) else [chosen]


def shares(count: int) -> list[int]:
    """How many of so many items `on_devices` or `scatter` gives each device."""
    return [len(range(first, count, len(devices()))) for first in range(len(devices()))]


def on_devices(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """`map`, with the devices taking items in turn.

    Each works in a thread of its own, so the caller reads the next item and writes the last result
    meanwhile. Frames are dealt out whole: their loops differ in length, and so may their shapes.
    """
    available = devices()
    if len(available) == 1:  # naming it anew would compile everything a second time
        available = [jax.config.values["jax_default_device"]]

    @in_float32
    def on(device: Any, item: _Item) -> _Result:
        with jax.default_device(device):
            return work(item)

    pending: deque[Future[_Result]] = deque()
    pool = ThreadPoolExecutor(len(available))
    try:
        for item, device in zip(items, cycle(available)):
            pending.append(pool.submit(on, device, item))
            if len(pending) > len(available):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)  # after Ctrl-C or an error, no further item is begun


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
