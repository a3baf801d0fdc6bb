"""A benchmark case, apart from its test so that each of its processes imports little."""

import os
import signal

import jax.numpy as jnp


def failing_case(size, repeats):
    if size == 1:
        jnp.zeros(2**46).block_until_ready()
    yield {"method": "polyjax"}
    if size == 2:
        os.kill(os.getpid(), signal.SIGKILL)  # as the kernel does when memory runs out
