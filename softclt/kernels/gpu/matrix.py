"""Collections of series on the GPU, by whichever kernel suits the shape."""

from functools import partial

import numpy as np
import torch

from softclt.kernels.gpu.lanes import totals_by_lanes
from softclt.kernels.gpu.launching import n_processors, upload
from softclt.kernels.gpu.wavefront import Pairs, forward
from softclt.kernels.warping import Advance, Warping, fill_from_pairs
from softclt.series import Collection, Floats

# With fewer pairs than this for each multiprocessor, a thread per pair leaves the card idle.
_PAIRS_TO_FILL_A_PROCESSOR = 16


def paired_totals(x: Collection, y: Collection, warping: Warping, device: torch.device) -> Floats:
    """Warp `x[p]` against `y[p]`. Return `(plane, p)`: totals, and counts if asked for."""
    mine, theirs = (upload(one.padded(fill=0).transpose(0, 2, 1), device) for one in (x, y))
    pairs = Pairs(mine, theirs, upload(x.lengths, device), upload(y.lengths, device))
    width = pairs.longest_diagonal(warping.radius, int(np.abs(x.lengths - y.lengths).max()))
    return forward(pairs, warping, width)[0].cpu().numpy()


def matrix_totals(
    x: Collection, y: Collection, warping: Warping, advance: Advance | None, device: torch.device
) -> Floats:
    """Return `(plane, i, j)`: totals, and counts if asked for. Pass `x` twice for one set."""
    if len(x) > len(y):
        return matrix_totals(y, x, warping, advance, device).transpose(0, 2, 1)
    if len(x) * len(y) >= _PAIRS_TO_FILL_A_PROCESSOR * n_processors(device):
        return totals_by_lanes(x, y, warping, device, advance).cpu().numpy()
    return fill_from_pairs(x, y, partial(paired_totals, warping=warping, device=device))
