"""One cell of the DTW table, for every GPU kernel. The CPU back end explains the state."""

import math

import torch
import triton
import triton.language as tl

from softclt.kernels.warping import Warping

INF = tl.constexpr(math.inf)


def softness(warping: Warping, like: torch.Tensor) -> torch.Tensor:
    """Return gamma * ln 2 as a tensor, since Triton would round a Python float to float32."""
    return like.new_full((1,), (warping.gamma or 1.0) * math.log(2))


@triton.jit
def band(n: tl.tensor, m: tl.tensor, radius: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    return -radius - tl.maximum(n - m, 0), radius + tl.maximum(m - n, 0)


@triton.jit
def cost_of(difference: tl.tensor, ABSOLUTE: tl.constexpr) -> tl.tensor:
    return tl.abs(difference) if ABSOLUTE else difference * difference


@triton.jit
def _finite(value: tl.tensor) -> tl.tensor:
    """Cap a subtrahend, so that unreachable cells give inf - big and never inf - inf."""
    return tl.minimum(value, 1e38 if value.dtype == tl.float32 else 1e308)


@triton.jit
def step(
    cost: tl.tensor,
    diagonal: tl.tensor,
    up: tl.tensor,
    left: tl.tensor,
    unit: tl.tensor,
    per_unit: tl.tensor,
    SOFT: tl.constexpr,
) -> tl.tensor:
    side = tl.minimum(diagonal, left)
    best = tl.minimum(side, up)
    if SOFT:
        floor = _finite(best)
        others = tl.exp2((floor - tl.maximum(diagonal, left)) * per_unit)
        others += tl.exp2((floor - tl.maximum(side, up)) * per_unit)
        best -= unit * tl.log2(1 + others)
    return best + cost


@triton.jit
def count_step(
    diagonal: tl.tensor,
    up: tl.tensor,
    left: tl.tensor,
    diagonal_count: tl.tensor,
    up_count: tl.tensor,
    left_count: tl.tensor,
) -> tl.tensor:
    best = tl.minimum(tl.minimum(diagonal, left), up)
    count = tl.where(diagonal == best, diagonal_count + 1, 0)
    count = tl.maximum(count, tl.where(left == best, left_count, 0))
    return tl.maximum(count, tl.where(up == best, up_count, 0))


@triton.jit
def cost_slope(difference: tl.tensor, ABSOLUTE: tl.constexpr) -> tl.tensor:
    if ABSOLUTE:
        slope = (difference > 0).to(difference.dtype) - (difference < 0).to(difference.dtype)
    else:
        slope = 2 * difference
    return slope


@triton.jit
def share_out(
    amount: tl.tensor, diagonal: tl.tensor, up: tl.tensor, left: tl.tensor, per_unit: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    floor = _finite(tl.minimum(tl.minimum(diagonal, left), up))
    to_diagonal = tl.exp2((floor - diagonal) * per_unit)
    to_up = tl.exp2((floor - up) * per_unit)
    to_left = tl.exp2((floor - left) * per_unit)
    # The sum is at least 1, unless all three are unreachable.
    unit = amount / tl.maximum(to_diagonal + to_up + to_left, 1)
    return unit * to_diagonal, unit * to_up, unit * to_left
