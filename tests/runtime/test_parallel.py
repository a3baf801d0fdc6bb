import threading

import jax
import pytest

from polyjax.runtime.parallel import on_devices


def test_the_device_goes_on_while_the_host_works_and_the_order_stays():
    is_next_done = threading.Event()

    def on_device(item):
        if item == 1:
            is_next_done.set()
        return 10 * item

    def on_host(item, result):
        return result, item > 0 or is_next_done.wait(60)

    assert list(on_devices(on_device, range(5), on_host)) == [(10 * n, True) for n in range(5)]


@pytest.mark.parametrize(("beads", "threads"), [(10**4, 2), (10**7, 1), (None, 1)])
def test_a_device_takes_two_frames_at_a_time_unless_they_are_large(beads, threads):
    together = threading.Barrier(threads)

    def on_device(_):
        together.wait(60)
        return threading.get_ident()

    with jax.default_device(jax.devices()[0]):
        assert len(set(on_devices(on_device, range(6), beads=beads))) == threads


@pytest.mark.parametrize("stage", ["read", "device", "host"])
def test_an_error_comes_in_its_turn_and_only_a_few_items_are_read_ahead(stage):
    read, done = [], []

    def passed(name, item):
        if name == stage and item == 3:
            raise ValueError(name)
        return item

    items = map(lambda item: read.append(item) or passed("read", item), range(1000))  # noqa: C417
    with pytest.raises(ValueError, match=stage):
        done.extend(
            on_devices(lambda n: passed("device", n), items, lambda _, n: passed("host", n))
        )
    assert done == [0, 1, 2] and len(read) < 20
