"""The encoder and the loss, replayed as CUDA graphs.

At small batches a GPU spends a step waiting for hundreds of kernel launches. A graph launches them
all at once, but only for one shape, so lengths are padded to a power of two and masked.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from softclt.losses import SoftCLTLoss
from softclt.losses.softclt import LossTerms
from softclt.networks import Encoder

_SHORTEST = 32


def _bucket(n_steps: int) -> int:
    return max(_SHORTEST, 1 << (n_steps - 1).bit_length())


def _pad(tensor: Tensor, dim: int, size: int) -> Tensor:
    return functional.pad(tensor, (0, 0) * (tensor.ndim - 1 - dim) + (0, size - tensor.shape[dim]))


class Graphs:
    """Stands in for `Encoder.forward` and `SoftCLTLoss.terms`. A size is captured when met."""

    def __init__(self, encoder: Encoder, loss: SoftCLTLoss) -> None:
        self._encoder, self._loss = encoder, loss
        self._captured: dict[tuple[str, int], Any] = {}

    def encode(
        self, x: Tensor, lengths: Tensor, visible: Tensor, steps: Tensor, longest: int
    ) -> Tensor:
        size, weights = _bucket(x.shape[1]), dict(self._encoder.named_parameters())

        def encode(*tensors: Tensor) -> Tensor:
            own_weights = dict(zip(weights, tensors[4:], strict=True))
            return torch.func.functional_call(self._encoder, own_weights, tensors[:4])

        inputs = _pad(x, 1, size), lengths.clone(), _pad(visible, 1, size), _pad(steps, 1, size)
        return self._replay(("encoder", size), encode, *inputs, *weights.values())[
            :, : steps.shape[1]
        ]

    def terms(
        self,
        views: Tensor,
        distances: Tensor | None,
        lengths: Tensor | None,
        shard: tuple[int, int],
    ) -> LossTerms:
        n_steps, _, n_series, _ = views.shape
        if lengths is None:
            lengths = torch.full((n_series,), n_steps, device=views.device)
        if distances is None:
            distances = views.new_zeros((n_series, n_series))

        def terms(*tensors: Any) -> Tensor:
            return torch.stack(self._loss.terms(tensors[0], tensors[1], tensors[2], shard))

        inputs = _pad(views, 0, _bucket(n_steps)), distances.clone(), lengths.clone()
        return LossTerms(*self._replay(("loss", _bucket(n_steps)), terms, *inputs))

    def _replay(
        self, key: tuple[str, int], function: Callable[..., Tensor], *inputs: Tensor
    ) -> Tensor:
        if key not in self._captured:
            # These become the graph's inputs. They share memory with the weights, so replays copy
            # none, but not their autograd nodes, which belong to another stream and to DDP.
            aliases = tuple(one.detach().requires_grad_(one.requires_grad) for one in inputs)
            kind = inputs[0].device.type
            settings = torch.get_autocast_dtype(kind), torch.is_autocast_enabled(kind)
            with torch.autocast(kind, *settings, cache_enabled=False):
                self._captured[key] = torch.cuda.make_graphed_callables(function, aliases)
        return self._captured[key](*inputs)
