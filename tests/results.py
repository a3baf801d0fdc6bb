"""Reading what a run wrote."""

import csv
import json
from pathlib import Path


def rows(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())
