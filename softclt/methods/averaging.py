"""The plain average of a network's weights over training."""

import copy

import torch
from torch import nn


class WeightAverage:
    """Averages the initial weights and those after every step, as TS2Vec does.

    Lightning's `WeightAveraging` leaves the initial weights out and cannot be resumed exactly.
    This is not a module, so that DDP and the optimiser never see the copy.
    """

    def __init__(self, source: nn.Module) -> None:
        self.network = copy.deepcopy(source).requires_grad_(False)
        self.n_steps = 0
        self._sources, self._averages = list(source.parameters()), list(self.network.parameters())

    @torch.no_grad()
    def update(self) -> None:
        self.n_steps += 1
        torch._foreach_lerp_(list(self._averages), list(self._sources), 1 / (self.n_steps + 1))
