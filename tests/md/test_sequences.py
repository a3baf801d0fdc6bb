from collections import Counter

import numpy as np
import pytest

from polyjax import PolyjaxError
from polyjax.md import all_sequences, random_sequences
from polyjax.md.bursts import spread_out
from polyjax.md.sequences import count_sequences, longest_block


def test_the_papers_counts():
    sequences = all_sequences()
    assert len({min(each, each[::-1]) for each in sequences}) == len(sequences) == 63_090
    blocks = Counter(longest_block(sequence, "B") for sequence in sequences)
    assert [blocks[size] for size in (8, 7, 6, 2, 1)] == [7, 78, 510, 25_731, 651]


def test_the_formula_counts_what_is_listed():
    for length in range(2, 10):
        for n_sticky in range(length + 1):
            assert count_sequences(length, n_sticky) == len(all_sequences(length, n_sticky))


def test_palindromes_are_as_likely_as_others():
    drawn = Counter(random_sequences(1, 4, 2, seed)[0] for seed in range(800))
    assert set(drawn) == set(all_sequences(4, 2)) and min(drawn.values()) > 160


def test_long_chains_are_sampled_but_not_listed():
    assert {each.count("A") for each in set(random_sequences(50, 200, 120))} == {120}
    with pytest.raises(PolyjaxError, match="count="):
        all_sequences(200, 120)


def test_kmeans_finds_the_rare_kinds():
    features = np.random.default_rng(0).normal(size=(303, 2)) * [1, 100]
    features[-3:] = [[60, 0], [-60, 0], [0, 9000]]
    assert {300, 301, 302} < set(spread_out(features, 4))
