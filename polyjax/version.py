"""The release, which every result records."""

__version__ = "0.6.0"
