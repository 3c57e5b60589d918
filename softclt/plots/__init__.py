"""Matplotlib pictures. Each function returns its figure or axes, to show, change or save."""

from softclt.plots.alignment import plot_alignment, plot_links
from softclt.plots.barycenter import plot_barycenter

__all__ = ["plot_alignment", "plot_barycenter", "plot_links"]
