"""A barycenter over its series."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from softclt.distances.inputs import complete_series, require_same_channels
from softclt.errors import InputError
from softclt.series import Floats, as_collection


def plot_barycenter(
    X: Any, barycenter: Any, *, channels: int | tuple[int, int] = 0, ax: Axes | None = None
) -> Axes:
    """Draw one channel against time, or two channels against each other as a track."""
    series, centre = as_collection(X), complete_series(barycenter, "barycenter")[0]
    require_same_channels(series.n_channels, centre.shape[1])
    chosen = np.atleast_1d(channels)
    if len(chosen) not in (1, 2) or chosen.min() < 0 or chosen.max() >= series.n_channels:
        raise InputError(
            f"channels must be one or two of 0 to {series.n_channels - 1}; got {channels}."
        )

    def points(one: Floats) -> Floats:
        return one[:, chosen] if len(chosen) == 2 else np.c_[np.arange(len(one)), one[:, chosen]]

    ax = ax or pyplot.figure(layout="constrained").add_subplot()
    lines = [points(one) for one in series]
    ax.add_collection(LineCollection(lines, color="grey", alpha=0.4, linewidth=0.8, label="series"))
    ax.plot(*points(centre).T, color="C3", linewidth=2, label="barycenter")
    names = ["step", *(f"channel {channel}" for channel in chosen)]
    ax.set(xlabel=names[-2], ylabel=names[-1])
    ax.legend()
    return ax
