"""DTW barycenter averaging."""

import math
from typing import Any

from softclt.barycenters.start import weighted_start
from softclt.distances.inputs import hard_warping, without_overflow
from softclt.kernels.cpu.paths import weighted_matches
from softclt.series import Floats


def dba(
    X: Any,
    *,
    weights: Any = None,
    init: Any = None,
    radius: int | None = None,
    max_iter: int = 30,
    tol: float = 1e-5,
) -> Floats:
    """Minimise the weighted mean of squared DTW distances (Petitjean et al., 2011).

    Each round warps every series to the barycenter, and moves each of its steps to the mean of the
    values matched with it. No round raises the objective.

    Parameters
    ----------
    X : array of shape (n_series, n_timesteps[, n_channels]), or list of series
    weights : array of shape (n_series,), optional
    init : series, optional
        The start, which also sets the length. The default is the medoid, of a fixed sample of 512
        series if there are more.
    radius : int or None
        Sakoe-Chiba radius, in steps.
    max_iter, tol
        Stop after this many rounds, or when one lowers the objective by less than this share.

    Returns
    -------
    array of shape (len(init), n_channels)
    """
    warping = hard_warping(radius)
    series, shares, centre = weighted_start(X, weights, init, radius, max_iter, tol)
    previous = math.inf
    for _ in range(max_iter):
        totals, sums, masses = weighted_matches(centre, series, shares, warping)
        objective = (without_overflow(totals) * shares).sum()
        centre = sums / masses
        if previous - objective <= tol * objective:
            break
        previous = objective
    return centre.astype(series.values.dtype)
