"""Dealing out one machine's GPUs to the jobs that submitit's local executor starts all at once.

That executor shows every job the same first cards, or none.
"""

import json
import math
import os
from pathlib import Path

_VISIBLE, _OFFER = "CUDA_VISIBLE_DEVICES", "POLYJAX_SHARED_GPUS"
_FRACTIONS = "XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION"
_JAX_SHARE = 0.75  # of a card, which JAX takes when it is alone


def offer_gpus(n_jobs: int) -> None:
    """Before the jobs start: note the cards of this process in the environment that they get."""
    cards = [str(number) for number, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))] or ["0"]
    if _VISIBLE in os.environ:
        cards = os.environ[_VISIBLE].split(",")
    os.environ[_OFFER] = json.dumps([cards, n_jobs])


def take_gpus(job: int, wanted: int) -> None:
    """In a job, before JAX starts: take the next cards in turn, and a share of their memory."""
    cards, n_jobs = json.loads(os.environ[_OFFER])
    wanted = min(wanted, len(cards))
    own = [cards[(job * wanted + each) % len(cards)] for each in range(wanted)]
    os.environ[_VISIBLE] = ",".join(own)
    sharing = math.ceil(n_jobs * wanted / len(cards))
    if sharing > 1:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        if not set(_FRACTIONS) & set(os.environ):
            os.environ[_FRACTIONS[0]] = f"{_JAX_SHARE / sharing:.3g}"
