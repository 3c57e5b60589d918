import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

from softclt.distances import dtw_path, soft_dtw_alignment
from softclt.errors import InputError
from softclt.plots import plot_alignment, plot_barycenter, plot_links


@pytest.fixture
def pair(rng):
    yield rng.normal(size=(9, 2)), rng.normal(size=(13, 2))
    pyplot.close("all")


def test_alignment_shows_the_path_or_the_expectation(pair):
    hard, soft = (plot_alignment(*pair, gamma) for gamma in (None, 0.5))
    soft.canvas.draw()
    assert_array_equal(hard.axes[1].lines[0].get_xydata()[:, ::-1], dtw_path(*pair)[0])
    assert_allclose(soft.axes[1].images[0].get_array(), soft_dtw_alignment(*pair, 0.5)[0])


@pytest.mark.parametrize("gamma", [None, 1e-6])
def test_links_join_matched_steps(pair, gamma):
    links = np.array(plot_links(*pair, gamma, channel=1).collections[0].get_segments())
    assert_array_equal(np.unique(links[:, :, 0], axis=0), dtw_path(*pair)[0])
    assert_allclose(links[:, 1, 1], pair[1][links[:, 1, 0].astype(int), 1])


def test_barycenter_as_a_track(pair):
    ax = plot_barycenter(pair, pair[0], channels=(1, 0))
    assert_allclose(ax.lines[0].get_xydata(), pair[0][:, ::-1])
    assert [len(line) for line in ax.collections[0].get_segments()] == [9, 13]
    with pytest.raises(InputError, match="0 to 1"):
        plot_barycenter(pair, pair[0], channels=2)
