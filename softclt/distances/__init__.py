"""DTW, soft-DTW and other distances between time series. Importing this does not import torch."""

from softclt.distances.matrix import pairwise
from softclt.distances.pair import dtw, soft_dtw, soft_dtw_divergence, tam

__all__ = ["dtw", "pairwise", "soft_dtw", "soft_dtw_divergence", "tam"]
