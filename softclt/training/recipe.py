"""The settings that decide which weights a run ends with."""

from dataclasses import dataclass, field
from typing import Any

import torch

from softclt.distances.measure import Measure
from softclt.distances.table import make_measure
from softclt.errors import InputError, require_count, require_positive, require_share
from softclt.losses import SoftCLTLoss
from softclt.methods.softclt import SoftCLTModule
from softclt.networks import Encoder


@dataclass(frozen=True)
class Recipe:
    """The three dictionaries hold arguments of `Encoder`, `SoftCLTLoss` and `pairwise`."""

    encoder: dict[str, Any] = field(default_factory=dict)
    loss: dict[str, Any] = field(default_factory=dict)
    distance: dict[str, Any] = field(default_factory=lambda: {"metric": "dtw"})
    batch_size: int = 8
    max_length: int = 3000
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    mask_probability: float = 0.5
    dropout: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        require_count("batch_size", self.batch_size)
        require_count("max_length", self.max_length, minimum=2)
        require_count("seed", self.seed, minimum=0)
        require_positive("learning_rate", self.learning_rate)
        require_share("weight_decay", self.weight_decay)
        for name in ("mask_probability", "dropout"):
            require_share(name, getattr(self, name))
            if getattr(self, name) == 1:
                raise InputError(f"{name} must be below 1, or nothing is left to learn from.")
        self.measure()
        self.module(n_channels=1)

    def measure(self) -> Measure:
        return make_measure(**self.distance)

    def module(self, n_channels: int) -> SoftCLTModule:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed % 2**64)
            encoder = Encoder(n_channels, **self.encoder)
        loss = SoftCLTLoss(**self.loss)
        return SoftCLTModule(encoder, loss, self.learning_rate, self.weight_decay, self.dropout)
