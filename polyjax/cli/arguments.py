"""File names on the command line. Hydra's grammar refuses accents, brackets and `=` in them."""

import re

_PATH_KEYS = (
    "data.path",
    "data.topology",
    "data.thermo",
    "model",
    "output",
    "align_to",
    "published",
    "landmarks",
    "merge",
    "start",
    "topology",
    "angle_table",
    "sequences",
)
_SWEEP_FUNCTION = re.compile(r"(choice|range|glob|sort|shuffle|tag)\(.*\)")


def quote_paths(argument: str, sweeping: bool) -> str:
    """Put each file name of a setting in quotes, unless the user has.

    >>> print(quote_paths("data.path=[T=0.9.dump, été.dump]", sweeping=False))
    data.path=['T=0.9.dump','été.dump']
    """
    key, _, value = argument.partition("=")
    is_syntax = value.startswith(("'", '"')) or value in ("", "null")
    if key.lstrip("+") not in _PATH_KEYS or is_syntax:
        return argument
    if sweeping and _SWEEP_FUNCTION.fullmatch(value):
        return argument
    is_list = value.startswith("[") and value.endswith("]")
    if not (is_list or (sweeping and "," in value)):
        return f"{key}={_quoted(value)}"
    if re.search(r"""[\[,]\s*['"]|\\""", value):
        return argument
    # A name ends at a comma or at a bracket of the list, and may hold a glob's [0-9].
    name = r"(?:[^\[\],]|(?<=[^\[,\s])\[[^\[\],]*\])+"
    return f"{key}=" + re.sub(name, lambda found: _quoted(found[0].strip()), value)


def _quoted(name: str) -> str:
    return name if name in ("", "null") else "'" + name.replace("'", "\\'") + "'"
