"""One pair per program: threads share each anti-diagonal, with a barrier between diagonals.

Diagonal k holds the cells with i + j = k, stored from its first row in the band. A program walks a
diagonal in blocks, so no length is too long.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from softclt.kernels.gpu.launching import on_device_of
from softclt.kernels.gpu.recurrence import INF, band, cost_of, count_step, softness, step
from softclt.kernels.warping import Warping

_LARGEST_BLOCK = 512


class Pairs(NamedTuple):
    """Series as contiguous `(pair, channel, time)` tensors, or else costs as `(pair, i, j)`."""

    x: torch.Tensor
    y: torch.Tensor | None
    x_lengths: torch.Tensor
    y_lengths: torch.Tensor

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The padded lengths and the number of channels."""
        if self.y is None:
            return self.x.shape[1], self.x.shape[2], 0
        return self.x.shape[2], self.y.shape[2], self.x.shape[1]

    def longest_diagonal(self, radius: int, difference: int) -> int:
        """Bound the cells on a diagonal, if no pair's lengths differ by more than `difference`."""
        return min(*self.sizes[:2], difference // 2 + radius + 1)

    def launch_shape(self, radius: int) -> dict[str, int]:
        """Size a block for pairs that fill their padding. Others may take more than one."""
        n, m, _ = self.sizes
        typical = self.longest_diagonal(radius, abs(n - m))
        block = min(max(triton.next_power_of_2(typical), 32), _LARGEST_BLOCK)
        # Pipelining would read a diagonal before the barrier that completes it.
        return {"BLOCK": block, "num_warps": max(block // 32, 1), "num_stages": 1}


@triton.jit
def rows_of_diagonal(
    k: tl.tensor, n: tl.tensor, m: tl.tensor, radius: tl.tensor
) -> tuple[tl.tensor, ...]:
    """Return the range of i, end excluded. It is empty outside the table."""
    lowest, highest = band(n, m, radius)
    first = tl.maximum(tl.maximum(k - m + 1, 0), (k - highest + 1) >> 1)
    return first, tl.minimum(tl.minimum(k, n - 1), (k - lowest) >> 1) + 1


@triton.jit
def read(
    table: tl.tensor,
    k: tl.tensor,
    i: tl.tensor,
    n: tl.tensor,
    m: tl.tensor,
    radius: tl.tensor,
    width: tl.tensor,
    depth: tl.tensor,
    other: tl.tensor,
) -> tl.tensor:
    """Read rows `i` of diagonal `k` from a table whose `depth` diagonals take turns."""
    first, stop = rows_of_diagonal(k, n, m, radius)
    diagonal = table + ((k + depth) % depth).to(tl.int64) * width
    return tl.load(diagonal + (i - first), (i >= first) & (i < stop), other)


@triton.jit
def predecessors(
    table: tl.tensor,
    k: tl.tensor,
    i: tl.tensor,
    n: tl.tensor,
    m: tl.tensor,
    radius: tl.tensor,
    width: tl.tensor,
    depth: tl.tensor,
    other: tl.tensor,
) -> tuple[tl.tensor, ...]:
    diagonal = read(table, k - 2, i - 1, n, m, radius, width, depth, other)
    up = read(table, k - 1, i - 1, n, m, radius, width, depth, other)
    return (
        tl.where(k == 0, 0, diagonal),
        up,
        read(table, k - 1, i, n, m, radius, width, depth, other),
    )


@triton.jit(do_not_specialize=["n_padded", "m_padded", "radius", "width", "depth"])
def forward_kernel(
    x: tl.tensor,
    y: tl.tensor,
    x_lengths: tl.tensor,
    y_lengths: tl.tensor,
    tables: tl.tensor,
    out: tl.tensor,
    soft_unit: tl.tensor,
    n_padded: tl.tensor,
    m_padded: tl.tensor,
    n_channels: tl.tensor,
    radius: tl.tensor,
    width: tl.tensor,
    depth: tl.tensor,
    GIVEN_COSTS: tl.constexpr,
    SOFT: tl.constexpr,
    ABSOLUTE: tl.constexpr,
    COUNTED: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    pair = tl.program_id(0).to(tl.int64)
    n, m = tl.load(x_lengths + pair).to(tl.int32), tl.load(y_lengths + pair).to(tl.int32)
    totals = tables + pair * depth * width * (2 if COUNTED else 1)
    counts = totals + depth * width
    unit = tl.load(soft_unit)
    per_unit = 1 / unit

    for k in range(n + m - 1):
        first, stop = rows_of_diagonal(k, n, m, radius)
        here = (k % depth).to(tl.int64) * width - first
        for start in range(first, stop, BLOCK):
            i = start + tl.arange(0, BLOCK)
            inside = i < stop
            if GIVEN_COSTS:
                cost = tl.load(x + (pair * n_padded + i) * m_padded + (k - i), inside, 0)
            else:
                cost = tl.zeros([BLOCK], unit.dtype)
                for channel in range(n_channels):
                    mine = tl.load(x + (pair * n_channels + channel) * n_padded + i, inside, 0)
                    theirs = tl.load(
                        y + (pair * n_channels + channel) * m_padded + k - i, inside, 0
                    )
                    cost += cost_of(mine - theirs, ABSOLUTE)
            diagonal, up, left = predecessors(totals, k, i, n, m, radius, width, depth, INF)
            tl.store(
                totals + here + i, step(cost, diagonal, up, left, unit, per_unit, SOFT), inside
            )
            if COUNTED:
                before = predecessors(counts, k, i, n, m, radius, width, depth, 0)
                count = count_step(diagonal, up, left, before[0], before[1], before[2])
                tl.store(counts + here + i, count, inside)
        tl.debug_barrier()

    tl.store(out + pair, read(totals, n + m - 2, n - 1, n, m, radius, width, depth, INF))
    if COUNTED:
        last_count = read(counts, n + m - 2, n - 1, n, m, radius, width, depth, 0)
        tl.store(out + tl.num_programs(0) + pair, last_count)


def forward(
    pairs: Pairs, warping: Warping, width: int, keep_tables: bool = False
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return `(plane, pair)` totals and counts, and the `(pair, plane, diagonal, row)` tables."""
    n, m, n_channels = pairs.sizes
    n_pairs, n_planes, depth = len(pairs.x), 1 + warping.counted, n + m + 1 if keep_tables else 3
    tables = pairs.x.new_empty((n_pairs, n_planes, depth, width))
    out = pairs.x.new_empty((n_planes, n_pairs))
    with on_device_of(out):
        forward_kernel[(n_pairs,)](
            *pairs,
            tables,
            out,
            softness(warping, out),
            n,
            m,
            n_channels,
            warping.radius,
            width,
            depth,
            GIVEN_COSTS=pairs.y is None,
            SOFT=warping.gamma > 0,
            ABSOLUTE=warping.absolute,
            COUNTED=warping.counted,
            **pairs.launch_shape(warping.radius),
        )
    return out, tables
