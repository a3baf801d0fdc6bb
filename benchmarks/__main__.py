"""Measure polyjax beside its peers, on whatever device JAX finds."""

import argparse
import json
from pathlib import Path

from benchmarks import presentation
from benchmarks.suite import CASES, run_suite


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="write a JSON record")
    run.add_argument("record", type=Path, nargs="?", help="by default named for the device")
    run.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    sizes = run.add_mutually_exclusive_group()
    sizes.add_argument("--quick", action="store_true", help="tiny sizes, for correctness only")
    sizes.add_argument("--sizes", nargs="+", type=int, help="in place of the full ones")
    run.add_argument("--repeats", type=int, default=3)
    report = commands.add_parser("report", help="write a record's table and plots beside it")
    report.add_argument("record", type=Path)
    compare = commands.add_parser("compare", help="print two records side by side")
    compare.add_argument("records", type=Path, nargs=2)
    options = parser.parse_args()

    if options.command == "compare":
        print(presentation.comparison(*(json.loads(path.read_text()) for path in options.records)))
        return
    if options.command == "run":
        if options.record is not None and options.record.exists():
            parser.error(f"{options.record} exists already; name a new record")
        chosen = options.sizes or ("quick" if options.quick else "full")
        options.record = run_suite(options.cases, chosen, options.repeats, options.record)
    record = json.loads(options.record.read_text())
    options.record.with_suffix(".md").write_text(table := presentation.table(record))
    presentation.draw_scaling(record, options.record.with_suffix(".png"))
    print(f"{table}\nThe record is {options.record}.")
    failures = sum("failed" in row for row in record["results"])
    if failures and options.command == "run":
        raise SystemExit(f"{failures} of its rows failed.")


if __name__ == "__main__":
    main()
