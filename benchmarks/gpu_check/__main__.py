"""Compile the kernels for a GPU, print what they cost, and fail if a budget is broken."""

import argparse
from pathlib import Path
from typing import Any
from unittest import mock

import jax

from benchmarks.gpu_check.budgets import broken
from benchmarks.gpu_check.card import A100, compile_call, described_device
from benchmarks.gpu_check.hlo import Program
from benchmarks.gpu_check.kernels import KERNELS


def check(name: str, device: Any, folder: Path | None) -> list[str]:
    call, budget = KERNELS[name]()
    compiled = compile_call(call, device)
    memory, text = compiled.memory_analysis(), compiled.as_text()
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.txt").write_text(text)
    scratch = memory.temp_size_in_bytes / 1e6
    data = (memory.argument_size_in_bytes + memory.output_size_in_bytes) / 1e6
    print(f"{name}: {scratch:,.0f} MB of scratch, and {data:,.0f} MB of arguments and results")
    program = Program(text)
    for depth, trips, launches, branches, waits in program.passes():
        title = "  " * depth + (f"loop of {trips or 'unknown'} trips" if depth else "once")
        print(f"  {title:<32}{launches:4} launches{branches:3} branches{waits:3} waits")
    return list(broken(budget, program, scratch + data * budget.counts_data))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("--kernels", nargs="+", choices=KERNELS, default=list(KERNELS))
    parser.add_argument("--card", default=A100, help='or "NVIDIA H100 80GB HBM3"')
    parser.add_argument("--hlo", type=Path, help="a folder for the optimised programs")
    options = parser.parse_args()

    device, failed = described_device(options.card), []
    with mock.patch.object(jax, "default_backend", lambda: "gpu"):  # for a GPU's batch sizes
        for name in options.kernels:
            try:
                problems = check(name, device, options.hlo)
            except Exception as error:
                problems = [f"{name} did not compile: {error!r:.500}"]
            print("".join(f"  FAILED. {problem}\n" for problem in problems), flush=True)
            failed += [name] * bool(problems)
    if failed:
        raise SystemExit(f"These are not within their budgets: {', '.join(failed)}.")
    print(f"All kernels are within their budgets on the {options.card}.")


if __name__ == "__main__":
    main()
