"""tslearn is the oracle, on real data that ships inside aeon."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tslearn import metrics

from softclt import distances
from softclt.data import load_archive


@pytest.fixture(scope="module", params=["GunPoint", "JapaneseVowels"])
def X(request):
    return list(load_archive(request.param).train.series)[:12]


@pytest.mark.parametrize("radius", [None, 3])
def test_dtw_and_paths(X, radius):
    band = {"global_constraint": "sakoe_chiba", "sakoe_chiba_radius": radius} if radius else {}
    assert_allclose(distances.pairwise(X, radius=radius), metrics.cdist_dtw(X, **band), atol=1e-12)
    assert_array_equal(
        distances.dtw_path(X[0], X[1], radius=radius)[0], metrics.dtw_path(X[0], X[1], **band)[0]
    )


@pytest.mark.parametrize("gamma", [0.01, 1.0])
def test_soft_dtw(X, gamma):
    expected = metrics.cdist_soft_dtw_normalized(X, gamma=gamma)
    assert_allclose(distances.pairwise(X, metric="soft_dtw", gamma=gamma), expected, atol=1e-9)
    ours, theirs = (m.soft_dtw_alignment(X[0], X[1], gamma) for m in (distances, metrics))
    assert_allclose(ours[0], theirs[0], atol=1e-9)
    assert ours[1] == pytest.approx(theirs[1])


@pytest.mark.parametrize("radius", [1, 10])
def test_lb_keogh(radius):
    x, y = (np.array(one) for one in list(load_archive("GunPoint").train.series)[:2])
    assert distances.lb_keogh(x, y, radius) == pytest.approx(metrics.lb_keogh(x, y, radius))
