"""`python -m benchmarks.calibration`: how often each published number is left out, and is right."""

import argparse
from collections import defaultdict

from benchmarks.calibration import frames, kinetics, records
from benchmarks.calibration.cases import Tally, tally
from polyjax.crystal.measures import UNITS, coverage
from polyjax.device import keep_compiled_code

FAMILIES = [*kinetics.FAMILIES, *frames.FAMILIES, *records.FAMILIES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=200, help="of each family")
    parser.add_argument("--seed", type=int, default=10_000, help="of the first case")
    parser.add_argument("--only", default="", help="the families whose name holds this")
    options = parser.parse_args()
    keep_compiled_code()
    found: dict[tuple[str, bool], dict[str, Tally]] = defaultdict(dict)
    for family in FAMILIES:
        if options.only in family.name:
            seeds = range(options.seed, options.seed + options.cases)
            for key, each in tally(family.cases(seeds)).items():
                found[key][family.name] = each

    print(
        "| Number | Cases without the effect | Left out | In the worst family |\n"
        + "|---" * 4
        + "|"
    )
    for name in UNITS:
        if absent := found[name, False]:
            cases, given = (
                sum(getattr(t, key) for t in absent.values()) for key in ("cases", "given")
            )
            worst = max(absent, key=lambda family, absent=absent: absent[family].given)
            least = f"{1 - absent[worst].given / options.cases:.1%}, {worst}" if given else ""
            print(f"| `{name}` | {cases:,} | {1 - given / cases:.1%} | {least} |")
    print(
        "\n| Number | Family | Given | Claims | Covers | Twice as wide, covers |\n"
        + "|---" * 6
        + "|"
    )
    for name in UNITS:
        for family, each in found[name, True].items():
            shares = each.given / each.cases, coverage(name), each.within(1), each.within(2)
            print(f"| `{name}` | {family} | {' | '.join(f'{share:.0%}' for share in shares)} |")


if __name__ == "__main__":
    main()
