"""Reading, scaling and windowing data."""

from softclt.data.archive import load_archive
from softclt.data.dataset import Dataset, Split

__all__ = ["Dataset", "Split", "load_archive"]
