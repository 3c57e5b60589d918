"""Soft-DTW's gradient on the GPU: the expected alignment, carried back from the last cell."""

from typing import Any

import torch
import triton
import triton.language as tl

from softclt.kernels.gpu.launching import on_device_of
from softclt.kernels.gpu.recurrence import INF, cost_slope, share_out, softness
from softclt.kernels.gpu.wavefront import (
    Pairs,
    forward,
    predecessors,
    read,
    rows_of_diagonal,
)
from softclt.kernels.warping import Warping

# A batch whose tables exceed this goes through in parts.
_TABLE_BYTES = 2**32


@triton.jit(do_not_specialize=["n_padded", "m_padded", "radius", "width", "depth"])
def backward_kernel(
    x: tl.tensor,
    y: tl.tensor,
    x_lengths: tl.tensor,
    y_lengths: tl.tensor,
    tables: tl.tensor,
    passed: tl.tensor,
    x_gradient: tl.tensor,
    y_gradient: tl.tensor,
    soft_unit: tl.tensor,
    n_padded: tl.tensor,
    m_padded: tl.tensor,
    n_channels: tl.tensor,
    radius: tl.tensor,
    width: tl.tensor,
    depth: tl.tensor,
    GIVEN_COSTS: tl.constexpr,
    ABSOLUTE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    pair = tl.program_id(0).to(tl.int64)
    n, m = tl.load(x_lengths + pair).to(tl.int32), tl.load(y_lengths + pair).to(tl.int32)
    totals = tables + pair * depth * width
    # What the cells of three diagonals, taking turns, have passed to their predecessors.
    leftwards = passed + pair * 9 * width
    upwards, diagonally = leftwards + 3 * width, leftwards + 6 * width
    per_unit = 1 / tl.load(soft_unit)

    for back in range(n + m - 1):
        k = n + m - 2 - back
        first, stop = rows_of_diagonal(k, n, m, radius)
        here = k % 3 * width - first
        for start in range(first, stop, BLOCK):
            i = start + tl.arange(0, BLOCK)
            inside = i < stop
            expected = read(leftwards, k + 1, i, n, m, radius, width, 3, 0)
            expected += read(upwards, k + 1, i + 1, n, m, radius, width, 3, 0)
            expected += read(diagonally, k + 2, i + 1, n, m, radius, width, 3, 0)
            expected = tl.where(k == n + m - 2, 1, expected)
            diagonal, up, left = predecessors(totals, k, i, n, m, radius, width, depth, INF)
            to_diagonal, to_up, to_left = share_out(expected, diagonal, up, left, per_unit)
            tl.store(diagonally + here + i, to_diagonal, inside)
            tl.store(upwards + here + i, to_up, inside)
            tl.store(leftwards + here + i, to_left, inside)
            if GIVEN_COSTS:
                tl.store(x_gradient + (pair * n_padded + i) * m_padded + (k - i), expected, inside)
            else:
                for channel in range(n_channels):
                    mine = (pair * n_channels + channel) * n_padded + i
                    theirs = (pair * n_channels + channel) * m_padded + k - i
                    difference = tl.load(x + mine, inside, 0) - tl.load(y + theirs, inside, 0)
                    slope = expected * cost_slope(difference, ABSOLUTE)
                    # No two cells of a diagonal share a step, so this needs no atomics.
                    to_x = tl.load(x_gradient + mine, inside, 0) + slope
                    to_y = tl.load(y_gradient + theirs, inside, 0) - slope
                    tl.store(x_gradient + mine, to_x, inside)
                    tl.store(y_gradient + theirs, to_y, inside)
        tl.debug_barrier()


def table_width(pairs: Pairs, warping: Warping) -> int:
    """Allow for any lengths, unless reading them from the device could save gigabytes."""
    n, m, _ = pairs.sizes
    width = pairs.longest_diagonal(warping.radius, max(n, m))
    n_bytes = len(pairs.x) * (n + m + 1) * width * pairs.x.element_size()
    if n_bytes <= _TABLE_BYTES or warping.radius >= min(n, m):
        return width
    difference = int((pairs.x_lengths - pairs.y_lengths).abs().max())
    return pairs.longest_diagonal(warping.radius, difference)


def gradients(
    pairs: Pairs, warping: Warping, width: int
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
    """Return each pair's total, and its gradients laid out like `pairs.x` and `pairs.y`."""
    n, m, n_channels = pairs.sizes
    x_gradient = torch.zeros_like(pairs.x)
    y_gradient = None if pairs.y is None else torch.zeros_like(pairs.y)
    totals = pairs.x.new_empty(len(pairs.x))
    n_at_once = max(1, _TABLE_BYTES // ((n + m + 1) * width * totals.element_size()))
    for first in range(0, len(totals), n_at_once):
        rows = slice(first, first + n_at_once)
        part: Any = [None if one is None else one[rows] for one in (*pairs, x_gradient, y_gradient)]
        out, tables = forward(Pairs(*part[:4]), warping, width, keep_tables=True)
        totals[rows] = out[0]
        with on_device_of(out):
            backward_kernel[(len(tables),)](
                *part[:4],
                tables,
                tables.new_empty((len(tables), 9, width)),
                *part[4:],
                softness(warping, out),
                n,
                m,
                n_channels,
                warping.radius,
                width,
                tables.shape[2],
                GIVEN_COSTS=pairs.y is None,
                ABSOLUTE=warping.absolute,
                **pairs.launch_shape(warping.radius),
            )
        del tables
    return totals, x_gradient, y_gradient
