"""A/B sequences of one composition. A sequence and its reverse are the same molecule."""

import math
import re
from itertools import combinations

import numpy as np

from polyjax.arguments import checked
from polyjax.errors import PolyjaxError, check_range

MAX_SEQUENCES = 2_000_000
MAX_LETTERS = 10_000

ARCHETYPES = {
    "string": "ABBABABAAAAABABBABAA",
    "membrane": "ABAAABBAAAABBABBBAAA",
    "vesicle": "BABBBAABAAAABAABAABA",
    "liquid": "BAABAABAABAABABBAAAB",
    "spherical_micelle": "BBBBBBBBAAAAAAAAAAAA",
    "wormlike_micelle": "BBAAABBBAAAABBBAAAAA",
    "structured_liquid": "BAABAAABABABBBAAAAAB",
    "disordered_micelle": "BABBAABBABAAAABAAAAB",
}
"""The sequences that Statt, Kleeblatt and Reinhart give for each morphology."""

_MOST_LISTED_LETTERS = 10**8


def checked_sequence(sequence: str) -> str:
    """In capitals. An archetype's name stands for its sequence.

    >>> checked_sequence("spherical_micelle")
    'BBBBBBBBAAAAAAAAAAAA'
    """
    if named := ARCHETYPES.get(re.sub("[ -]", "_", sequence.strip().lower())):
        return named
    if wrong := re.search("[^ABab]", sequence):
        raise PolyjaxError(
            f"The sequence {sequence[:60]!r} has {wrong[0]!r} as letter {wrong.start() + 1}.",
            "Write it with A, for sticky beads, and B alone, or give one of these names: "
            f"{', '.join(ARCHETYPES)}.",
        )
    check_range("The length of the sequence", len(sequence), 2, MAX_LETTERS)
    return sequence.upper()


def count_sequences(length: int = 20, n_sticky: int = 12) -> int:
    """
    >>> count_sequences(20, 12)
    63090
    """
    check_range("chain_length", length, 2, MAX_LETTERS)
    check_range("n_sticky", n_sticky, 0, length)
    has_palindromes = length % 2 == 1 or n_sticky % 2 == 0
    return (
        math.comb(length, n_sticky) + has_palindromes * math.comb(length // 2, n_sticky // 2)
    ) // 2


@checked
def all_sequences(length: int = 20, n_sticky: int = 12) -> list[str]:
    """In alphabetical order, each in the direction that comes first.

    >>> all_sequences(4, 2)
    ['AABB', 'ABAB', 'ABBA', 'BAAB']
    """
    if count_sequences(length, n_sticky) > _most(length):
        raise PolyjaxError(
            f"There are more than {_most(length):,} sequences of {length} with {n_sticky} A.",
            "Draw some of them: count=100, or for k-means, candidates=1000.",
        )
    spelled = (_spell(length, places) for places in combinations(range(length), n_sticky))
    return [sequence for sequence in spelled if sequence <= sequence[::-1]]


@checked
def random_sequences(count: int, length: int = 20, n_sticky: int = 12, seed: int = 0) -> list[str]:
    """Different molecules, all equally likely."""
    total = count_sequences(length, n_sticky)
    check_range("The number of sequences", count, 1, min(total, _most(length)))
    random = np.random.default_rng(seed)
    if 2 * count > total and total <= _most(length):  # drawing would mostly find repeats
        return random.permutation(all_sequences(length, n_sticky))[:count].tolist()
    found: dict[str, None] = {}
    while len(found) < count:
        sequence = _spell(length, tuple(random.permutation(length)[:n_sticky].tolist()))
        if sequence <= sequence[::-1]:  # turning the others round would halve a palindrome's chance
            found[sequence] = None
    return list(found)


def longest_block(sequence: str, letter: str) -> int:
    return max(map(len, re.findall(f"{letter}*", sequence)))


def _most(length: int) -> int:
    return min(MAX_SEQUENCES, _MOST_LISTED_LETTERS // length)


def _spell(length: int, sticky_places: tuple[int, ...]) -> str:
    letters = ["B"] * length
    for place in sticky_places:
        letters[place] = "A"
    return "".join(letters)
