"""Exact nearest neighbours under DTW."""

from typing import Any

from softclt.distances.elastic import DTW
from softclt.distances.inputs import comparable, complete, without_overflow
from softclt.errors import InputError, require_count
from softclt.kernels.cpu.search import nearest_totals
from softclt.series import Floats, Indices


def nearest_neighbors(
    queries: Any, X: Any, k: int = 1, *, radius: int | None = None, cost: str = "squared"
) -> tuple[Floats, Indices]:
    """Find the `k` series of `X` nearest to each query, skipping those that LB_Keogh rules out.

    The result is that of sorting `pairwise(queries, X)`, ties going to the lower row, but the
    matrix is never held. The narrower the band, the more is skipped.

    Returns
    -------
    distances, rows : arrays of shape (n_queries, k), nearest first
    """
    measure = DTW(radius, cost)
    require_count("k", k)
    x, y = comparable(complete(queries, "queries"), complete(X, "X"))
    if k > len(y):
        raise InputError(f"k is {k}, and X holds only {len(y)} series.")
    totals, rows, _ = nearest_totals(x, y, int(k), measure.warping)
    return measure.finish(without_overflow(totals)[None], None, None), rows
