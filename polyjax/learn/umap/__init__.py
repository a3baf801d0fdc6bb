"""UMAP (McInnes, Healy and Melville) on the device: repeatable, and stored as plain arrays."""

from polyjax.learn.umap.model import Umap, fit_umap, transform

__all__ = ["Umap", "fit_umap", "transform"]
