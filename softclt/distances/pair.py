"""Distances between two series.

Each series is `(n_timesteps,)` or `(n_timesteps, n_channels)`. Trailing NaN is padding, and other
NaN is interpolated. Memory is linear in length.
"""

import math
from functools import lru_cache
from typing import Any

from softclt.distances.elastic import DTW, TAM, Elastic, SoftDTW
from softclt.distances.inputs import OVERFLOW, complete_pair
from softclt.errors import InputError
from softclt.kernels.cpu.compiling import variant_of
from softclt.kernels.cpu.wavefront import pair_kernel
from softclt.series import as_series


@lru_cache(maxsize=256, typed=True)
def _plan(kind: Any, *options: Any) -> tuple[Elastic, list[Any]]:
    """Check settings once, since for short series that takes longer than the distance."""
    measure = kind(*options)
    return measure, [pair_kernel(variant_of(measure.warping, channels)) for channels in (1, 2)]


def _distance(x: Any, y: Any, kind: Any, *options: Any) -> float:
    measure, kernels = _plan(kind, *options)
    warping = measure.warping
    x, y = as_series(x, "x"), as_series(y, "y")
    totals = (math.nan, 0.0)
    if x.dtype is y.dtype and x.shape[1] == y.shape[1]:
        totals = kernels[x.shape[1] > 1](x, y, warping.radius, warping.gamma)
    if math.isnan(totals[0]):
        x, y = (one[0] for one in complete_pair(x, y))
        totals = kernels[x.shape[1] > 1](x, y, warping.radius, warping.gamma)
    if not math.isfinite(totals[0]):
        raise InputError(OVERFLOW)
    return float(measure.finish(totals, len(x), len(y)))


def dtw(
    x: Any, y: Any, *, radius: int | None = None, cost: str = "squared", normalize: bool = False
) -> float:
    """Dynamic time warping: the root of the least sum of squared differences along a path.

    Parameters
    ----------
    radius : int or None
        Sakoe-Chiba radius, in steps. The band widens by the difference in length.
    cost : {"squared", "absolute"}
        With "absolute", the result is the least sum of absolute differences, with no root.
    normalize : bool
        Divide the sum, before any root, by the length of the shortest optimal path.
    """
    return _distance(x, y, DTW, radius, cost, normalize)


def soft_dtw(
    x: Any, y: Any, gamma: float = 1.0, *, radius: int | None = None, cost: str = "squared"
) -> float:
    """Soft-DTW (Cuturi and Blondel, 2017): -gamma * log(sum over paths of exp(-cost / gamma)).

    It can be negative, and tends to the least total cost as `gamma` tends to 0.
    """
    return _distance(x, y, SoftDTW, radius, cost, gamma)


def soft_dtw_divergence(
    x: Any, y: Any, gamma: float = 1.0, *, radius: int | None = None, cost: str = "squared"
) -> float:
    """soft_dtw(x, y) - (soft_dtw(x, x) + soft_dtw(y, y)) / 2, which is 0 for equal series."""
    between, within_x, within_y = (
        _distance(a, b, SoftDTW, radius, cost, gamma) for a, b in ((x, y), (x, x), (y, y))
    )
    return between - (within_x + within_y) / 2


def tam(x: Any, y: Any, *, radius: int | None = None, cost: str = "squared") -> float:
    """Time Alignment Measurement (Folgado et al., 2018): 0 when in phase, and at most 3.

    Along the shortest optimal DTW path, it is the share of steps that advance, plus the share that
    delay, plus one minus the share in phase.
    """
    return _distance(x, y, TAM, radius, cost)
