"""From rows of numbers to labels and maps. Nothing here knows of geometry."""

from polyjax.process import undisturbed

with undisturbed():  # one draws from `random`, and the other sets KMP_DUPLICATE_LIB_OK
    import flax.linen  # noqa: F401
    import threadpoolctl  # noqa: F401
