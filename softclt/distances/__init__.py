"""DTW, soft-DTW and other distances between time series. Importing this does not import torch."""

from softclt.distances.matrix import pairwise
from softclt.distances.neighbors import nearest_neighbors
from softclt.distances.pair import (
    dtw,
    dtw_path,
    lb_keogh,
    soft_dtw,
    soft_dtw_alignment,
    soft_dtw_divergence,
    tam,
)

__all__ = [
    "dtw",
    "dtw_path",
    "lb_keogh",
    "nearest_neighbors",
    "pairwise",
    "soft_dtw",
    "soft_dtw_alignment",
    "soft_dtw_divergence",
    "tam",
]
