"""Dropout that draws from its own generator."""

import math

import torch
from torch import Tensor


def dropout_mask(shape: tuple[int, ...], probability: float, generator: torch.Generator) -> Tensor:
    """Return 0 with `probability`, rounded to 2**-16, and otherwise the factor that keeps the mean.

    One 64-bit draw serves four values, which is several times as fast as `bernoulli_` on a CPU.
    """
    size, n_dropped = math.prod(shape), min(round(probability * 2**16), 2**16 - 1)
    bits = torch.empty(-(-size // 4), dtype=torch.int64, device=generator.device)
    draws = bits.random_(-(2**63), None, generator=generator).view(torch.int16)[:size]
    mask = draws.to(torch.float32).ge_(n_dropped - 2**15)
    return mask.mul_(2**16 / (2**16 - n_dropped)).view(shape)
