"""Weighted InfoNCE within groups of vectors, in memory linear in the size of a group.

For an anchor, sum(w * -log_softmax(s)) = sum(w) * logsumexp(s) - sum(w * s).
The similarities s are symmetric, so only the tiles on and above the diagonal are computed.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from softclt.losses.products import add_product, product

Weights = Callable[[slice, slice], Tensor | None]
"""Gives a tile of weights, 0 on the diagonal and shared by all groups, or `None` for all zeros."""

Grouping = Callable[[Tensor], Tensor]
"""Views a contiguous tensor as `(group, member, ...)`, with no copy."""

# Finite, so that an anchor with no partner gives 0 * -1e30 and not 0 * -inf.
_EXCLUDED = -1e30
# exp() of less is lost beside 1, and further down lie denormals, which are slow.
_NEGLIGIBLE_LOGIT = -50.0
# torch's exp2 is twice as fast as its exp on some CPUs.
_LOG2_E = math.log2(math.e)
# Tiles are kept for the backward pass up to this many values, and recomputed beyond it.
_VALUES_KEPT = 2**25


def tile_size(device: torch.device) -> int:
    """A CPU wants tiles that fit its cache, and a GPU wants few launches."""
    return 512 if device.type == "cpu" else 2048


def _tiles(z: Tensor) -> Iterator[tuple[slice, slice]]:
    size, n_members = tile_size(z.device), z.shape[1]
    spans = [slice(first, min(first + size, n_members)) for first in range(0, n_members, size)]
    return ((rows, columns) for k, rows in enumerate(spans) for columns in spans[k:])


def _exclude(similarity: Tensor, valid: Tensor | None, rows: slice, columns: slice) -> Tensor:
    if valid is not None:
        similarity.masked_fill_(~(valid[:, rows, None] & valid[:, None, columns]), _EXCLUDED)
    if rows == columns:
        similarity.diagonal(dim1=1, dim2=2).fill_(_EXCLUDED)
    return similarity


def _exp_below(logits: Tensor, ceiling: Tensor) -> Tensor:
    return (logits - ceiling).clamp_(min=_NEGLIGIBLE_LOGIT).mul_(_LOG2_E).exp2_()


def _logsumexp(logits: Tensor, dim: int) -> Tensor:
    largest = logits.amax(dim, keepdim=True)
    return _exp_below(logits, largest).sum(dim).log_().add_(largest.squeeze(dim))


class _Contrast(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, whole: Tensor, grouping: Grouping, weights: Weights, valid: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        z = grouping(whole)
        log_partition = z.new_full(z.shape[:2], -torch.inf)
        present = z.new_ones((1, z.shape[1])) if valid is None else valid.to(z.dtype)
        weight_sums = torch.zeros_like(present)
        attraction = z.new_zeros(())
        ctx.kept, room = {}, _VALUES_KEPT if ctx.needs_input_grad[0] else 0

        for rows, columns in _tiles(z):
            similarity = product(z[:, rows], z[:, columns].mT)
            sides = [(rows, columns, 2)] + ([(columns, rows, 1)] if rows != columns else [])
            for anchors, others, dim in sides:
                if (tile := weights(anchors, others)) is not None:
                    weight_sums[:, anchors] += present[:, others] @ tile.T
                    attraction += (similarity.sum(0) * (tile if dim == 2 else tile.T)).sum()
            logits = _exclude(similarity, valid, rows, columns)
            for anchors, _, dim in sides:
                so_far = log_partition[:, anchors]
                torch.logaddexp(so_far, _logsumexp(logits, dim), out=so_far)
            room -= logits.numel()
            if room >= 0:
                ctx.kept[rows.start, columns.start] = logits

        weight_sums *= present
        ctx.save_for_backward(z, log_partition, weight_sums, valid)
        ctx.grouping, ctx.weights = grouping, weights
        return (weight_sums * log_partition).sum() - attraction, whole.detach()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor, later: Tensor) -> tuple[Tensor, None, None, None]:
        later = later.contiguous()
        # Recomputed tiles must round as they did in the forward pass.
        with torch.autocast(upstream.device.type, enabled=False):
            _add_gradient(ctx, upstream, ctx.grouping(later))
        return later, None, None, None


def _add_gradient(ctx: Any, upstream: Tensor, gradient: Tensor) -> None:
    z, log_partition, weight_sums, valid = ctx.saved_tensors
    weight_sums = weight_sums * upstream
    for rows, columns in _tiles(z):
        logits = ctx.kept.pop((rows.start, columns.start), None)
        if logits is None:
            logits = _exclude(product(z[:, rows], z[:, columns].mT), valid, rows, columns)
        slope = _exp_below(logits, log_partition[:, rows, None]).mul_(weight_sums[:, rows, None])
        slope.addcmul_(
            _exp_below(logits, log_partition[:, None, columns]), weight_sums[:, None, columns]
        )
        if (tile := ctx.weights(rows, columns)) is not None:
            slope -= (tile + ctx.weights(columns, rows).T) * upstream
        add_product(gradient[:, rows], slope, z[:, columns])
        if rows != columns:
            add_product(gradient[:, columns], slope.mT, z[:, rows])


def contrast(
    z: Tensor, grouping: Grouping, weights: Weights, valid: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Sum the loss over every anchor of `grouping(z)`. Return it, and `z` to go on with.

    The gradient is added in place to that of the returned `z`, which saves a copy and a sum for
    each term. So its one consumer must give a gradient that nothing else holds.

    Members that are not `valid` must be zero vectors. They are neither anchors nor partners.
    """
    return _Contrast.apply(
        z.contiguous(), grouping, weights, None if valid is None else grouping(valid)
    )
