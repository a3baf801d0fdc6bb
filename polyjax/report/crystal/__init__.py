"""The report of a crystal analysis."""
