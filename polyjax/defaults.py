"""The default settings. Each stands once, in `configs/`, and is read here without Hydra."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import yaml

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the configs inside the package; a clone has them beside it.
CONFIGS = next(
    path for path in (_PACKAGE / "configs", _PACKAGE.parent / "configs") if path.is_dir()
)


@cache
def defaults(name: str) -> dict[str, Any]:
    """The values in a file of `configs/`, with those of the groups that it chooses.

    >>> defaults("experiment/crystal_ae")["method"]["members"]
    8
    """
    values: dict[str, Any] = {}
    for part, group in _parts(name):
        own = {key: value for key, value in yaml.safe_load(part).items() if key != "defaults"}
        for key, value in ({group: own} if group else own).items():
            values[key] = values.get(key, {}) | value if isinstance(value, dict) else value
    return values


def defaults_of_all_choices(name: str) -> dict[str, Any]:
    """With the seed, and with what other options of its groups have for the keys that are null.

    >>> [defaults_of_all_choices("experiment/crystal_md")[key] for key in ("friction", "pressure")]
    [0.1, 8.0]
    """
    values = {"seed": yaml.safe_load((CONFIGS / "config.yaml").read_text())["seed"]}
    values |= defaults(name)
    for group in ("integrator", "field"):
        for path in sorted((CONFIGS / group).glob("*.yaml")) if group in values else []:
            options = defaults(f"{group}/{path.stem}")
            values |= {key: options[key] for key in options if values[key] is None}
    return values


def explained(name: str) -> Iterator[str]:
    """A line for each setting: its key, its default, and the comment that it has in its file."""
    for part, group in [*_parts(name), ((CONFIGS / "config.yaml").read_text(), None)]:
        parents = [group] if group else []
        for indent, key, value, comment in re.findall(r"(?m)^( *)(\w+): ?(.*?)(?: # (.*))?$", part):
            parents = [*parents[: bool(group) + len(indent) // 2], key]
            if value and parents[0] not in ("task", "hydra"):
                yield (
                    f"{'.'.join(parents)}={value}".ljust(38 * bool(comment))
                    + f" {comment}".rstrip()
                )


def _parts(name: str) -> Iterator[tuple[str, str | None]]:
    """The texts that Hydra would merge for this file, each with the key that it goes under."""
    text = (CONFIGS / f"{name}.yaml").read_text()
    for choice in yaml.safe_load(text).get("defaults", []):
        if isinstance(choice, dict):
            ((group, option),) = choice.items()
            for part, _ in _parts(f"{group[1:]}/{option}"):
                yield part, None if part.startswith("# @package _global_") else group[1:]
        elif choice != "_self_":
            yield from _parts(f"{Path(name).parent}/{choice}")
    yield text, None
