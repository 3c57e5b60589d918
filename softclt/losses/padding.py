"""The array convention of `softclt.series`, for tensors: differentiable, and with no host read."""

from typing import Any

import torch
from torch import Tensor

from softclt.errors import InputError


def checked_lengths(lengths: Any, name: str, batch: Tensor, n_steps: int) -> Tensor:
    """Put `lengths` on the batch's device. Those that are there already are clamped, not read."""
    if lengths is None:
        return torch.full((len(batch),), n_steps, device=batch.device)
    lengths = torch.as_tensor(lengths)
    if lengths.shape != (len(batch),) or lengths.is_floating_point():
        raise InputError(f"{name} must hold {len(batch)} whole numbers, one for each series.")
    if lengths.is_cpu and not ((lengths >= 1) & (lengths <= n_steps)).all():
        raise InputError(f"{name} must be between 1 and {n_steps}; got {lengths.tolist()}.")
    return lengths.to(batch.device, torch.int64, non_blocking=lengths.is_cpu).clamp(1, n_steps)


def complete(x: Tensor, lengths: Tensor, name: str) -> tuple[Tensor, Tensor]:
    """Interpolate missing values, and shorten `lengths` past trailing NaN, even to 0."""
    steps = torch.arange(x.shape[1], device=x.device)[:, None]
    observed = ~x.isnan() & (steps < lengths[:, None, None])
    x = torch.where(observed, x, 0)
    if x.is_cpu and x.isinf().any():
        row, step, _ = x.isinf().nonzero()[0].tolist()
        raise InputError(f"{name}[{row}] is infinite at step {step}. Use NaN for a missing value.")
    before = torch.where(observed, steps, -1).cummax(dim=1).values
    after = torch.where(observed, steps, len(steps)).flip(1).cummin(dim=1).values.flip(1)
    lengths = before[:, -1].amax(dim=1) + 1
    before, after = (
        torch.where(before < 0, after, before),
        torch.where(after == len(steps), before, after),
    )
    share = (steps - before).to(x.dtype) / (after - before).clamp(min=1)
    left, right = (x.gather(1, index.clamp(0, len(steps) - 1)) for index in (before, after))
    return left + torch.where(after > before, share, 0) * (right - left), lengths
