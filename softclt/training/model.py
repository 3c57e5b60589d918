"""A trained encoder with all that is needed to use it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from softclt.data.scaling import Standardizer
from softclt.errors import InputError
from softclt.networks import Encoder
from softclt.networks.convolution import rounded_length
from softclt.series import Floats, Indices, as_collection

# A CPU thread is fastest when its activations fit its cache. The second bounds a batch's memory.
_STEPS_PER_THREAD, _STEPS_PER_BATCH = 2**13, 2**18


@dataclass
class Model:
    """`record` says how the encoder was trained, in plain values."""

    encoder: Encoder
    scaler: Standardizer
    record: dict[str, Any]

    @torch.inference_mode()
    # cuDNN's default of TF32 would make an embedding depend on its batch in the third digit.
    @torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
    def transform(self, X: Any) -> Floats:
        """Return `(n_series, n_features)`: each series' embedding, max-pooled over time."""
        series, settings = as_collection(X), self.encoder.settings
        if series.n_channels != settings["n_channels"]:
            raise InputError(
                f"The encoder was trained on {settings['n_channels']} channels, "
                f"and these series have {series.n_channels}."
            )
        device = self.encoder.embedding.weight.device
        # A series with nothing observed is encoded as one missing step.
        all_lengths = np.maximum(series.lengths, 1)
        features = np.empty((len(series), settings["n_features"]), np.float32)
        for rows, n_steps in _batches(all_lengths, device):
            x = torch.from_numpy(self.scaler(series.select(rows).padded(n_steps))).to(device)
            if all_lengths[rows].min() == n_steps:
                z = self.encoder(x)
            else:
                lengths = torch.from_numpy(all_lengths[rows]).to(device)
                steps = torch.arange(n_steps, device=device).minimum(lengths[:, None] - 1)
                z = self.encoder(x, lengths, steps=steps, longest=int(all_lengths[rows].max()))
            features[rows] = z.transpose(0, 1).amax(dim=0).cpu().numpy()
        if not np.isfinite(features).all():
            raise InputError(
                "The embeddings overflow: the series are far outside the training range."
            )
        return features


def _batches(lengths: Indices, device: torch.device) -> Iterator[tuple[Indices, int]]:
    """Group series of similar length. Yield their rows, and the length to pad them to."""
    order = np.argsort(lengths, kind="stable")
    sorted_lengths, first = lengths[order], 0
    while first < len(order):
        ceiling = rounded_length(int(sorted_lengths[first]))
        stop = int(np.searchsorted(sorted_lengths, ceiling, side="right"))
        n_steps = int(sorted_lengths[stop - 1])
        size = max(1, _STEPS_PER_BATCH // n_steps)
        if device.type == "cpu":
            size = min(size, torch.get_num_threads() * max(1, _STEPS_PER_THREAD // n_steps))
        for start in range(first, stop, size):
            yield order[start : min(start + size, stop)], n_steps
        first = stop
