"""The report of a morphology analysis."""
