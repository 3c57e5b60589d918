"""Weighted InfoNCE within groups of vectors, in memory linear in the size of a group.

For an anchor, sum(w * -log_softmax(s)) = sum(w) * logsumexp(s) - sum(w * s).
The similarities s are symmetric, so only the tiles on and above the diagonal are computed.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Weights = Callable[[slice, slice], Tensor | None]
"""Gives a tile of weights, 0 on the diagonal and shared by all groups, or `None` for all zeros."""

# Finite, so that an anchor with no partner gives 0 * -1e30 and not 0 * -inf.
_EXCLUDED = -1e30
# exp() of less is lost beside 1, and further down lie denormals, which are slow.
_NEGLIGIBLE_LOGIT = -50.0
# torch's exp2 is twice as fast as its exp on some CPUs.
_LOG2_E = math.log2(math.e)
_LARGE_TILE = 96
# Tiles are kept for the backward pass up to this many values, and recomputed beyond it.
_VALUES_KEPT = 2**25


def tile_size(device: torch.device) -> int:
    """A CPU wants tiles that fit its cache, and a GPU wants few launches."""
    return 512 if device.type == "cpu" else 2048


def _tiles(z: Tensor) -> Iterator[tuple[slice, slice]]:
    size, n_members = tile_size(z.device), z.shape[1]
    spans = [slice(first, min(first + size, n_members)) for first in range(0, n_members, size)]
    return ((rows, columns) for k, rows in enumerate(spans) for columns in spans[k:])


def _product(a: Tensor, b: Tensor) -> Tensor:
    """Return `a @ b.mT`.

    As a grouped convolution, a large one goes to oneDNN, which on AMD processors is twice as fast
    as the MKL behind `@`.
    """
    n_groups, n_rows, depth = a.shape
    if (
        not a.is_cpu
        or a.dtype != torch.float32
        or min(n_rows, b.shape[1], depth) < _LARGE_TILE
        or not n_groups
    ):
        return a @ b.mT
    image = a.transpose(0, 1).reshape(1, 1, n_rows, -1).permute(0, 3, 1, 2)
    image = functional.conv2d(image, b.reshape(-1, depth, 1, 1), groups=n_groups)
    return image.permute(0, 2, 3, 1).view(n_rows, n_groups, -1).transpose(0, 1)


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
    def forward(ctx: Any, z: Tensor, weights: Weights, valid: Tensor | None) -> Tensor:
        log_partition = z.new_full(z.shape[:2], -torch.inf)
        present = z.new_ones((1, z.shape[1])) if valid is None else valid.to(z.dtype)
        weight_sums = torch.zeros_like(present)
        attraction = z.new_zeros(())
        ctx.kept, room = {}, _VALUES_KEPT if ctx.needs_input_grad[0] else 0

        for rows, columns in _tiles(z):
            similarity = _product(z[:, rows], z[:, columns])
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
        ctx.weights = weights
        return (weight_sums * log_partition).sum() - attraction

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        # Recomputed tiles must round as they did in the forward pass.
        with torch.autocast(upstream.device.type, enabled=False):
            return _Contrast.gradient(ctx, upstream), None, None

    @staticmethod
    def gradient(ctx: Any, upstream: Tensor) -> Tensor:
        z, log_partition, weight_sums, valid = ctx.saved_tensors
        weight_sums = weight_sums * upstream
        # In z's own layout, so that nothing downstream has to transpose it.
        gradient = torch.empty_like(z)
        parts: dict[int, Tensor] = {}

        def add(members: slice, slope: Tensor, others: slice) -> None:
            part = _product(slope, z[:, others].mT)
            parts[members.start] = (
                part.add_(parts[members.start]) if members.start in parts else part
            )

        for rows, columns in _tiles(z):
            logits = ctx.kept.pop((rows.start, columns.start), None)
            if logits is None:
                logits = _exclude(_product(z[:, rows], z[:, columns]), valid, rows, columns)
            slope = _exp_below(logits, log_partition[:, rows, None]).mul_(
                weight_sums[:, rows, None]
            )
            slope.addcmul_(
                _exp_below(logits, log_partition[:, None, columns]), weight_sums[:, None, columns]
            )
            if (tile := ctx.weights(rows, columns)) is not None:
                slope -= (tile + ctx.weights(columns, rows).T) * upstream
            add(rows, slope, columns)
            if rows != columns:
                add(columns, slope.mT, rows)
            if columns.stop == z.shape[1]:
                gradient[:, rows] = parts.pop(rows.start)
        return gradient


def contrast(z: Tensor, weights: Weights, valid: Tensor | None = None) -> Tensor:
    """Sum the loss over every anchor of `(group, member, feature)`.

    Members that are not `valid` must be zero vectors. They are neither anchors nor partners.
    """
    return _Contrast.apply(z, weights, valid)
