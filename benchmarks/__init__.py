"""Timings beside other libraries. Each benchmark checks its result before it is timed."""
