"""Cutting series to the length that training can take."""

import numpy as np

from softclt.series import Collection, without_padding


def training_windows(series: Collection, max_length: int) -> Collection:
    """Cut long series into near-equal windows, and drop windows with nothing observed.

    Row numbers are final from here: distances and batches both refer to the result.
    """
    n_parts = -(-series.lengths // max_length)
    rows = np.repeat(np.arange(len(series)), n_parts)
    part = np.arange(len(rows)) - np.repeat(np.cumsum(n_parts) - n_parts, n_parts)
    firsts, stops = (k * series.lengths[rows] // n_parts[rows] for k in (part, part + 1))
    windows = Collection(series.values, series.starts[rows] + firsts, stops - firsts)
    if (n_parts > 1).any():
        windows = without_padding(windows, "window")
    return windows.select(windows.lengths > 0)
