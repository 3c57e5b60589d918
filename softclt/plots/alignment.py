"""Pictures of how two series align."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from softclt.distances import dtw_path, soft_dtw_alignment
from softclt.distances.inputs import complete_pair
from softclt.errors import InputError

_MOST_LINKS = 2000


def plot_alignment(
    x: Any, y: Any, gamma: float | None = None, *, radius: int | None = None
) -> Figure:
    """Draw the DTW path, or with `gamma` the expected alignment, with `x` beside and `y` below."""
    x, y = (one[0] for one in complete_pair(x, y))
    if gamma is None:
        alignment, value = dtw_path(x, y, radius=radius)
    else:
        weights, value = soft_dtw_alignment(x, y, gamma, radius=radius)
    figure, axes = pyplot.subplot_mosaic(
        "xm;.y", width_ratios=(1, 5), height_ratios=(5, 1), figsize=(6, 6), layout="constrained"
    )
    matrix = axes["m"]
    if gamma is None:
        matrix.plot(alignment[:, 1], alignment[:, 0], color="black")
    else:
        image = matrix.imshow(weights, origin="lower", aspect="auto", cmap="Greys", vmin=0)
        figure.colorbar(image, ax=matrix, label="probability that a path passes")
    axes["x"].sharey(matrix)
    axes["y"].sharex(matrix)
    axes["x"].plot(x, np.arange(len(x)), color="C0")
    axes["x"].invert_xaxis()
    axes["x"].set_ylabel("step of x")
    axes["y"].plot(y, color="C1")
    axes["y"].set_xlabel("step of y")
    matrix.set(xlim=(-0.5, len(y) - 0.5), ylim=(-0.5, len(x) - 0.5))
    matrix.tick_params(labelleft=False, labelbottom=False)
    matrix.set_title(
        f"DTW {value:.4g}" if gamma is None else f"Soft-DTW {value:.4g}, gamma {gamma:g}"
    )
    return figure


def plot_links(
    x: Any,
    y: Any,
    gamma: float | None = None,
    *,
    radius: int | None = None,
    channel: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw one channel of `x` above `y`, and link matched steps. All channels decide the match.

    With `gamma`, links are a sample of the expected alignment, so their density shows its weight.
    """
    x, y = (one[0] for one in complete_pair(x, y))
    if not 0 <= channel < x.shape[1]:
        raise InputError(f"channel must be from 0 to {x.shape[1] - 1}; got {channel}.")
    if gamma is None:
        path = dtw_path(x, y, radius=radius)[0]
        (rows, columns), opacity = path[:: 1 + len(path) // _MOST_LINKS].T, 0.5
    else:
        weights = soft_dtw_alignment(x, y, gamma, radius=radius)[0].astype(np.float64)
        cells = np.random.default_rng(0).choice(
            weights.size, _MOST_LINKS, p=weights.ravel() / weights.sum()
        )
        (rows, columns), opacity = np.divmod(cells, len(y)), 0.06
    lower = y[:, channel]
    gap = 0.5 * (max(np.ptp(lower), np.ptp(x[:, channel])) or 1)
    upper = x[:, channel] - x[:, channel].min() + lower.max() + gap
    ax = ax or pyplot.figure(figsize=(8, 4), layout="constrained").add_subplot()
    ends = np.stack([np.c_[rows, upper[rows]], np.c_[columns, lower[columns]]], axis=1)
    ax.add_collection(LineCollection(list(ends), color="grey", alpha=opacity, linewidth=0.7))
    ax.plot(upper, color="C0", label="x, shifted up")
    ax.plot(lower, color="C1", label="y")
    ax.set(xlabel="step", yticks=[])
    ax.legend()
    return ax
