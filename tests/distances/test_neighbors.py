import numpy as np
import pytest
from numpy.testing import assert_array_equal

from softclt.distances import nearest_neighbors, pairwise
from softclt.errors import InputError
from softclt.kernels.cpu.search import nearest_totals
from softclt.kernels.warping import Warping
from softclt.series import as_collection


@pytest.mark.parametrize(
    ("dtype", "n_channels", "cost"), [(np.float32, 1, "squared"), (np.float64, 2, "absolute")]
)
@pytest.mark.parametrize("radius", [None, 0, 3])
@pytest.mark.parametrize(("n_series", "k"), [(3, 3), (300, 1), (300, 50)])
def test_search_equals_sorting_the_matrix(rng, dtype, n_channels, cost, radius, n_series, k):
    walks = [rng.normal(size=(n, n_channels)).cumsum(0) for n in rng.integers(20, 24, n_series + 8)]
    queries, X = [w.astype(dtype) for w in walks[:10]], [w.astype(dtype) for w in walks[8:]]
    X[-1] = X[0]
    distances, rows = nearest_neighbors(queries, X, k, radius=radius, cost=cost)
    matrix = pairwise(queries, X, radius=radius, cost=cost)
    assert_array_equal(rows, np.argsort(matrix, axis=1, kind="stable")[:, :k])
    assert_array_equal(distances, np.sort(matrix, axis=1)[:, :k])


def test_most_candidates_are_pruned(rng):
    queries, X = (as_collection(rng.normal(size=(n, 64)).cumsum(1)) for n in (10, 2000))
    assert nearest_totals(queries, X, 1, Warping(radius=4))[2].mean() < 200


def test_k_cannot_exceed_the_set():
    with pytest.raises(InputError, match="only 1 series"):
        nearest_neighbors([[1, 2]], [[1, 2]], k=2)
