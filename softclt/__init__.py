"""Soft contrastive learning and fast dynamic time warping for time series."""

__version__ = "0.1.0"
