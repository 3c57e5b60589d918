"""One pair at a time: the cells of an anti-diagonal are independent, so they share a vector.

Diagonal k holds the cells with i + j = k, indexed by i. With y reversed, both series are read
forwards along it. A stored diagonal has an unreachable cell at each end.
"""

from functools import cache, partial
from typing import Any

import numpy as np

from softclt.kernels.cpu.compiling import Variant, inlined, kernel, scratch, series_at, variant_of
from softclt.kernels.cpu.recurrence import (
    add_cost,
    band,
    load_state,
    softness,
    step,
    store_state,
)
from softclt.kernels.cpu.simd import if_equal, load, n_lanes, splat, store
from softclt.kernels.cpu.threads import run_ranges
from softclt.kernels.warping import Advance, Warping
from softclt.series import Collection, Floats

DIAGONAL, UP, LEFT = 0, 1, 2
# Time per cell, relative to the kernel that puts whole pairs in the lanes.
SLOWER_THAN_LANES = 4


@inlined
def rows_of_diagonal(k: int, n: int, m: int, radius: int) -> tuple[int, int]:
    """Return the range of i, end excluded, for the band's cells on diagonal `k`."""
    lowest, highest = band(n, m, radius)
    return max(0, k - m + 1, (k - highest + 1) >> 1), min(n - 1, k, (k - lowest) >> 1) + 1


@inlined
def table_size(like: Floats, n: int, m: int, radius: int) -> int:
    """Count the values that a table of every diagonal needs."""
    shorter, longer = min(n, m), max(n, m)
    cells = shorter * min(longer, longer - shorter + 2 * radius + 1)
    return cells + 2 * (n + m) + n_lanes(like) + 8


@inlined
def _turn(like: Floats, n: int) -> int:
    """Return whole vectors' worth of room for `n` rows, the end cells and an overrun."""
    return (n + 2 * n_lanes(like) + 1) & -n_lanes(like)


@inlined
def by_channel(series: Floats, reverse: bool) -> Floats:
    """Copy a series as (channel, time), with a vector of slack at the end of each channel."""
    n, n_channels = series.shape
    copy = np.zeros((n_channels, n + n_lanes(series)), series.dtype)
    for channel in range(n_channels):
        for t in range(n):
            copy[channel, np.uint64(n - 1 - t if reverse else t)] = series[t, channel]
    return copy


@inlined
def forward(
    variant: Variant,
    x: Floats,
    y: Floats,
    n: int,
    m: int,
    radius: int,
    gamma: float,
    table: Floats,
    origins: Any,
    costs: Any,
    moves: Any,
) -> tuple[Any, Any]:
    """Run the recurrence on the output of `by_channel`. Return the last cell's total and count.

    With `origins`, every diagonal stays in `table`, cell (i, k - i) at `origins[k + 2] + i`.
    Without, three diagonals take turns. `costs`, if given, replaces the series. `moves`, if given,
    receives each cell's best predecessor, diagonal after diagonal.
    """
    width, soft = n_lanes(table), softness(table, gamma)
    n_channels = 1 if variant.univariate else len(x)
    counts = np.zeros_like(table) if variant.counted else table
    # Diagonals -2 and -1: only cell (-1, -1) is reachable.
    older, turn = (width, _turn(table, n)) if origins is None else (1, 2)
    old, new = older + turn, older + 2 * turn
    table[older - 1], table[older] = 0, np.inf
    table[old - 1] = table[old] = np.inf
    if origins is not None:
        origins[0], origins[1] = older, old
    used, n_moves = new - 1, 0

    for k in range(n + m - 1):
        first, stop = rows_of_diagonal(k, n, m, radius)
        if origins is not None:
            new = origins[k + 2] = used + 1 - first
            used += stop - first + 2
        i = first
        while i < stop:
            cost = splat(table, 0.0)
            if costs is None:
                for channel in range(n_channels):
                    mine = load(x, channel * x.shape[1] + i)
                    theirs = load(y, channel * y.shape[1] + m - 1 - k + i)
                    cost = add_cost(variant, mine - theirs, cost)
            else:
                for row in range(i, min(i + width, stop)):
                    table[new + row] = costs[row, k - row]
                cost = load(table, new + i)
            diagonal = load_state(variant, table, counts, older + i - 1)
            up = load_state(variant, table, counts, old + i - 1)
            left = load_state(variant, table, counts, old + i)
            store_state(
                variant, table, counts, new + i, step(variant, cost, diagonal, up, left, soft)
            )
            if moves is not None:
                best = step(variant, splat(table, 0.0), diagonal, up, left, soft)[0]
                move = if_equal(diagonal[0], best, DIAGONAL, if_equal(up[0], best, UP, LEFT))
                store(moves, n_moves + i - first, move)
            i += width
            # On a long diagonal it pays to redo a few cells and go on with aligned vectors.
            if origins is None and stop - i > 8 * width:
                i &= -width
        n_moves += stop - first
        table[new + first - 1] = table[new + stop] = np.inf
        older, old, new = old, new, older
    return table[old + n - 1], counts[old + n - 1] if variant.counted else table.dtype.type(0)


@inlined
def forward_in_linear_memory(
    variant: Variant, x: Floats, y: Floats, radius: int, gamma: float, moves: Any
) -> tuple[float, float]:
    table = scratch(x, n_lanes(x) + 3 * _turn(x, len(x)))
    table[:] = 0
    mine, theirs = by_channel(x, False), by_channel(y, True)
    return forward(variant, mine, theirs, len(x), len(y), radius, gamma, table, None, None, moves)


@inlined
def with_channels(series: Floats) -> Floats:
    """Add a missing channel axis, which costs less here than in Python."""
    return np.atleast_2d(series.T).T


@inlined
def all_finite(series: Floats) -> bool:
    finite = len(series) > 0
    for value in series.flat:
        finite &= bool(abs(value) < np.inf)
    return finite


@cache
def pair_kernel(variant: Variant) -> Any:
    """Return the kernel for one unchecked pair, which gives NaN unless every value is finite."""

    @kernel
    def warp_pair(x: Floats, y: Floats, radius: int, gamma: float) -> tuple[float, float]:
        a, b = with_channels(x), with_channels(y)
        if not (all_finite(a) and all_finite(b)):
            return np.nan, np.nan
        total, count = forward_in_linear_memory(variant, a, b, radius, gamma, None)
        return float(total), float(count)

    return warp_pair


@cache
def _paired_kernel(variant: Variant) -> Any:
    @kernel
    def fill_pairs(
        x: Any, y: Any, radius: int, gamma: float, out: Floats, first: int, stop: int
    ) -> None:
        for pair in range(first, stop):
            mine, theirs = series_at(x, pair), series_at(y, pair)
            total, count = forward_in_linear_memory(variant, mine, theirs, radius, gamma, None)
            out[0, pair] = total
            if variant.counted:
                out[1, pair] = count

    return fill_pairs


def paired_totals(
    x: Collection, y: Collection, warping: Warping, advance: Advance | None = None
) -> Floats:
    """Warp `x[p]` against `y[p]`. Return `(plane, p)`: totals, and counts if asked for."""
    out = np.empty((1 + warping.counted, len(x)), x.values.dtype)
    fill_pairs = _paired_kernel(variant_of(warping, x.n_channels))
    task = partial(fill_pairs, x.arrays, y.arrays, warping.radius, warping.gamma, out)
    run_ranges(task, len(x), SLOWER_THAN_LANES * len(x) * warping.work(x, y), advance)
    return out
