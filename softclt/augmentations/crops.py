"""Two overlapping crops of each series in a batch."""

from typing import NamedTuple

import numpy as np

from softclt.series import Indices


class Crops(NamedTuple):
    """Per series, view 1 is `first:overlap_stop` and view 2 is `overlap_first:stop`."""

    first: Indices
    overlap_first: Indices
    overlap_stop: Indices
    stop: Indices


def draw_crops(lengths: Indices, rng: np.random.Generator) -> Crops:
    """Draw TS2Vec's crops for the longest series, and shift them for each series.

    A series too short for them keeps as much of the overlap as it can, then of the extensions.
    """
    longest = int(lengths.max())
    overlap = rng.integers(min(2, longest), longest + 1)
    position = rng.integers(longest - overlap + 1)
    left, right = rng.integers(position + 1), rng.integers(longest - position - overlap + 1)
    spare = np.maximum(lengths - overlap, 0)
    bounds = np.minimum(left, spare), np.maximum(spare - right, 0)
    starts = rng.integers(np.minimum(*bounds), np.maximum(*bounds) + 1)
    return Crops(
        np.maximum(starts - left, 0),
        starts,
        np.minimum(starts + overlap, lengths),
        np.minimum(starts + overlap + right, lengths),
    )
