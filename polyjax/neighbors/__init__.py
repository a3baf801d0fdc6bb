"""One exact neighbour search for every analysis. See docs/architecture.md."""

from polyjax.neighbors.pairs import Pairs, close_pairs, find_pairs, neighbor_list
from polyjax.neighbors.sums import neighbor_sums
from polyjax.neighbors.tiles import Tiles, fold_neighbors

__all__ = [
    "Pairs",
    "Tiles",
    "close_pairs",
    "find_pairs",
    "fold_neighbors",
    "neighbor_list",
    "neighbor_sums",
]
