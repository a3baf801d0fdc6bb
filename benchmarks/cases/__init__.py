"""One module per kind of work. Each yields rows for `benchmarks.suite`."""
