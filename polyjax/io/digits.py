"""Columns of numbers as rows of text, by table lookup: ten times as fast as `%` or `savetxt`.

Every field is a few words of four characters, padded with zero bytes that are dropped at the end.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from jaxtyping import Int, UInt32

_ROWS_AT_ONCE = 2**14  # stays in the cache
_THREADS = 2  # more would only wait for Python's lock
_Words = UInt32[np.ndarray, " rows"]


def format_rows(columns: Sequence[np.ndarray]) -> Iterator[bytes]:
    """Floats keep 9 digits of their column's largest value, or 5 if they are float32."""
    decimals = [_decimals(column) for column in columns]

    def block(start: int) -> bytes:
        words = [
            word
            for column, places in zip(columns, decimals, strict=True)
            for word in _field(column[start : start + _ROWS_AT_ONCE], places)
        ]
        words[0] = words[0] & 0xFFFFFF00  # no space before the first
        words.append(np.full_like(words[0], ord("\n")))
        return np.stack(words, axis=1, dtype="<u4").tobytes().translate(None, b"\0")

    with ThreadPoolExecutor(_THREADS) as pool:
        yield from pool.map(block, range(0, len(columns[0]), _ROWS_AT_ONCE))


def _decimals(column: np.ndarray) -> int:
    if column.dtype.kind != "f":
        return 0
    digits = 9 if column.dtype == np.float64 else 5
    return max(digits - math.ceil(math.log10(np.abs(column).max() or 1)), 0)


def _field(values: np.ndarray, decimals: int) -> list[_Words]:
    if values.dtype.kind == "U":
        return [np.full(len(values), ord(" "), np.uint32), *_letters(values)]
    if values.dtype.kind != "f":
        return _whole(np.abs(values.astype(np.int64)), values < 0)
    groups = math.ceil((decimals + 1) / 4)  # the first has the point and three digits
    rounded = np.rint(np.abs(values, dtype=float) * 10.0**decimals).astype(np.int64)
    rest, words, is_last = rounded * 10 ** (4 * groups - 1 - decimals), [], np.True_
    for group in range(groups):
        size, layout = (1000, ".{:03}") if group == groups - 1 else (10_000, "{:04}")
        rest, digits = _split(rest, size)
        words.append(_table(layout, size, trim="right").take(digits + size * is_last))
        is_last = is_last & (digits == 0)
    return _whole(rest, (values < 0) & (rounded > 0)) + words[::-1]


def _whole(rest: Int[np.ndarray, " rows"], negative: np.ndarray) -> list[_Words]:
    """A space, the sign and two digits, then groups of four."""
    words: list[_Words] = []
    while rest.max() >= 100:
        rest, digits = _split(rest, 10_000)
        trim = "left" if words else "left but one"
        words.append(_table("{:04}", 10_000, trim).take(digits + 10_000 * (rest == 0)))
    leading = _table("{:02}", 100, "left" if words else "left but one")[100:].take(rest) << 16
    return [leading | ord(" ") | negative * np.uint32(ord("-") << 8), *words[::-1]]


def _split(values: Int[np.ndarray, " rows"], size: int) -> tuple[np.ndarray, np.ndarray]:
    high = values // size  # NumPy vectorises this, and not `divmod`
    return high, values - high * size


@cache
def _table(layout: str, size: int, trim: str) -> UInt32[np.ndarray, " entries"]:
    """Each number as a word; and then each again, without the zeros on one side."""
    full = [layout.format(number) for number in range(size)]
    trimmed = [
        text.rstrip("0").rstrip(".") if trim == "right" else text.lstrip("0") for text in full
    ]
    trimmed[0] = "0" if trim == "left but one" else ""
    return np.array(full + trimmed, "S4").view("<u4")


def _letters(names: np.ndarray) -> UInt32[np.ndarray, "words rows"]:
    codes = np.ascontiguousarray(names).view(np.uint32)
    if codes.max() >= 128:
        codes = np.char.encode(names).view(np.uint8).astype(np.uint32)
    return codes.reshape(len(names), -1).T
