"""What a simulation holds: its box, its beads, and the chains that their bonds form."""

from polyjax.process import undisturbed

with undisturbed():  # they add warnings filters
    import scipy.sparse
    import scipy.special  # noqa: F401
