"""Whether a text file that stops without a line break has lost the end of its last number."""

import re
from collections.abc import Sequence

from polyjax.io.text import words

_MOST_COMPARED, _FEWEST_COMPARED = 200, 15  # rows
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def ends_in_word(content: str) -> bool:
    """With no line break, space or comment after it."""
    return not content[-1].isspace() and "#" not in content.rpartition("\n")[2]


def is_cut(content: str, rows: Sequence[str], width: int) -> bool:
    """Only the rows before it can show that the last one is short.

    >>> is_cut("1.125\\n1.5", ["1.125", "1.5"], 1), is_cut("1.250\\n1.5", ["1.250", "1.5"], 1)
    (False, True)
    """
    if not rows or content[-1] in "\r\n" or not content.endswith(rows[-1]):
        return False
    if len(words(rows[-1])) < width:
        return True
    *before, last = [words(row)[-1] for row in rows[-_MOST_COMPARED:]]
    if not ends_in_word(content) or not before or not all(map(_NUMBER.fullmatch, before)):
        return False
    if not _NUMBER.fullmatch(last) or (last.endswith(".") and not before[-1].endswith(".")):
        return True
    decimals = {_decimals(word) for word in before}
    is_plenty = len(set(before)) >= _FEWEST_COMPARED
    if len(decimals) == 1 and decimals != {0}:
        # A free format would drop zeros at the end, and would not give every row an exponent.
        is_padded = any(re.search(r"\.\d+0$|e", word, re.IGNORECASE) for word in before)
        if is_plenty or is_padded:
            return _decimals(last) < min(decimals)
    is_repeated_id = decimals == {0} and len(set(before)) == len(before) and last in before
    return is_plenty and (is_repeated_id or _digits(last) < min(map(_digits, before)))


def _decimals(number: str) -> int:
    return len(number.partition(".")[2])


def _digits(number: str) -> int:
    return len(number.replace(".", "").lstrip("-+0"))
