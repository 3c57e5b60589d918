"""The batch of every step, as a function of the seed and the step's number alone.

That is what makes a resumed run equal an unbroken one, and several ranks equal one.
"""

from collections.abc import Callable

import numpy as np
import torch

from softclt.augmentations.crops import draw_crops
from softclt.data.scaling import Standardizer
from softclt.methods.softclt import Batch
from softclt.networks.convolution import rounded_length
from softclt.series import Collection, Floats, Indices
from softclt.training.ranks import Ranks
from softclt.training.recipe import Recipe

# Independent streams of random numbers under one seed.
ORDER, VIEWS, DISTANCE_SAMPLE = range(3)


class Batches(torch.utils.data.Dataset[Batch]):
    def __init__(
        self,
        series: Collection,
        scaler: Standardizer,
        recipe: Recipe,
        steps: range,
        distances: Callable[[Indices], Floats] | None,
        ranks: Ranks,
    ) -> None:
        self._series, self._scaler, self._recipe = series, scaler, recipe
        self._steps, self._distances, self._ranks = steps, distances, ranks
        self._batch_size = min(recipe.batch_size, len(series))
        self._epoch, self._order = -1, np.arange(0)

    def __len__(self) -> int:
        return len(self._steps)

    def rows(self, step: int) -> Indices:
        """Go through the series in shuffled epochs, dropping each one's incomplete last batch."""
        epoch, position = divmod(step, len(self._series) // self._batch_size)
        if epoch != self._epoch:
            rng = np.random.default_rng([ORDER, epoch, self._recipe.seed])
            self._epoch, self._order = epoch, rng.permutation(len(self._series))
        return self._order[position * self._batch_size : (position + 1) * self._batch_size]

    def __getitem__(self, index: int) -> Batch:
        step = self._steps[index]
        rng = np.random.default_rng([VIEWS, step, self._recipe.seed])
        rows = self.rows(step)
        series = self._series.select(rows)
        crops = draw_crops(series.lengths, rng)
        firsts = np.stack([crops.first, crops.overlap_first])
        lengths = np.stack([crops.overlap_stop, crops.stop]) - firsts
        overlaps = crops.overlap_stop - crops.overlap_first
        longest, overlap = int(lengths.max()), int(overlaps.max())
        n_steps = rounded_length(longest)
        dropout_seed = int(rng.integers(2**63))
        visible = rng.random((longest, *lengths.shape)) >= self._recipe.mask_probability

        # Ranks take equal shares, so the last may repeat a series. Repeats are dropped again.
        share = -(-len(rows) // self._ranks.size)
        mine = np.minimum(self._ranks.rank * share + np.arange(share), len(rows) - 1)
        views = Collection(
            series.values, (series.starts + firsts)[:, mine].ravel(), lengths[:, mine].ravel()
        )
        visible = visible[:, :, mine].reshape(longest, -1).T
        overlap_firsts = (crops.overlap_first - firsts)[:, mine].reshape(-1, 1)
        steps = np.minimum(overlap_firsts + np.arange(overlap), n_steps - 1)
        return Batch(
            x=torch.from_numpy(self._scaler(views.padded(n_steps))),
            lengths=torch.from_numpy(views.lengths),
            visible=torch.from_numpy(np.pad(visible, ((0, 0), (0, n_steps - longest)))),
            steps=torch.from_numpy(steps),
            longest=longest,
            n_series=len(rows),
            overlap=overlap,
            overlaps=torch.from_numpy(overlaps) if overlaps.min() < overlap else None,
            distances=torch.from_numpy(self._distances(rows)) if self._distances else None,
            dropout_seed=dropout_seed,
        )
