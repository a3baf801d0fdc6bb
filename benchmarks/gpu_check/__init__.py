"""What the kernels compile to on an A100, checked against budgets on a machine without one."""
