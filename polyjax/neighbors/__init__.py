"""One exact neighbour search for every analysis. All but `neighbor_list` can be jitted."""

from polyjax.neighbors.pairs import Pairs, close_pairs, neighbor_list
from polyjax.neighbors.sums import neighbor_sums
from polyjax.neighbors.tiles import Tiles, fold_neighbors

__all__ = ["Pairs", "Tiles", "close_pairs", "fold_neighbors", "neighbor_list", "neighbor_sums"]
