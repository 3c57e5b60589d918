import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from softclt.data.scaling import Standardizer
from softclt.data.windows import training_windows
from softclt.distances.table import MEASURES, make_measure
from softclt.series import as_collection
from softclt.training.batches import Batches
from softclt.training.distances import BatchDistances, _blocks, choose_mode
from softclt.training.ranks import Ranks
from softclt.training.recipe import Recipe
from tests import references


def distances_of(X, metric="dtw", **options):
    measure = make_measure(metric, **options)
    return BatchDistances(as_collection(X), measure, torch.device("cpu"), Ranks())


def precomputed(X, folder=None, **options):
    distances = distances_of(X, **options)
    distances.precompute(folder, progress=False)
    return distances


def test_batches_get_the_distances_of_their_own_rows(rng):
    X = [rng.normal(size=20), np.full(9, np.nan), rng.normal(size=8), rng.normal(size=17)]
    windows = training_windows(as_collection(X), max_length=10)
    unit = [(w - w.min()) / np.ptp(w) for w in (X[0][:10], X[0][10:], X[2], X[3][:8], X[3][8:])]
    raw = np.array([[references.distance(a, b) for b in unit] for a in unit])
    expected = np.maximum(raw - raw[raw > 0].min(), 0) / np.ptp(raw[raw > 0])
    scaler, recipe = Standardizer(np.zeros(1), np.ones(1)), Recipe(batch_size=3)
    batches = Batches(windows, scaler, recipe, range(6), precomputed(windows), Ranks())
    for batch in batches:
        owners = [[np.isclose(w, x[0]).any() for w in windows].index(True) for x in batch.x[:3]]
        assert_allclose(batch.distances, expected[np.ix_(owners, owners)], atol=1e-5)
        shared = batch.x[..., 0].gather(1, batch.steps[:, :2])
        assert_array_equal(shared[:3], shared[3:])


@pytest.mark.parametrize("metric", MEASURES)
def test_on_demand_equals_the_matrix(rng, metric):
    X, rows = [rng.normal(size=n) for n in rng.integers(5, 15, 40)], np.array([7, 30, 2, 11])
    on_demand = distances_of(X, metric)
    on_demand.estimate_scale(rng)
    assert_allclose(on_demand(rows), precomputed(X, metric=metric)(rows), atol=1e-6)


def test_a_difference_in_length_does_not_count_as_likeness():
    X = [np.sin(np.linspace(0, 6, n) + phase) for n, phase in ((50, 0), (50, 0.01), (100, 0.5))]
    distances = precomputed(X, metric="soft_dtw", radius=2)(np.arange(3))
    assert distances[0, 1] < distances[0, 2]


def test_the_cache_is_keyed_by_content_and_settings(rng, tmp_path, monkeypatch):
    X, rows = rng.normal(size=(5, 9)), np.arange(5)
    miss = precomputed(X, tmp_path)(rows)
    (path,) = tmp_path.glob("*/*.npy")
    with monkeypatch.context() as patch:
        patch.delattr(BatchDistances, "_compute")
        assert_array_equal(precomputed(X.copy(), tmp_path)(rows), miss)
    path.write_bytes(path.read_bytes()[:-7])
    assert_array_equal(precomputed(X, tmp_path)(rows), miss)
    precomputed(X, tmp_path, radius=1)
    precomputed(X[::-1], tmp_path)
    assert len(list(tmp_path.glob("*/*.npy"))) == 3


def test_an_unusable_cache_only_warns(rng, tmp_path):
    (tmp_path / "file").touch()
    X, rows = rng.normal(size=(5, 9)), np.arange(5)
    assert_array_equal(precomputed(X, tmp_path / "file")(rows), precomputed(X)(rows))


@pytest.mark.parametrize(
    ("shape", "mode"),
    [
        ((50, 3000), "precompute"),
        ((2000, 128), "precompute"),
        ((2000, 3000), "on_demand"),
        ((10**4, 8), "on_demand"),
    ],
)
def test_the_choice_follows_the_size(shape, mode):
    assert choose_mode("auto", as_collection(np.zeros(shape)), make_measure("dtw"), 16_800) == mode


@pytest.mark.parametrize(("n_series", "n_ranks"), [(2, 2), (11, 2), (17, 5)])
def test_blocks_cover_each_pair_once(n_series, n_ranks):
    covered = np.zeros((n_series, n_series))
    for rows, columns in _blocks(n_series, n_ranks):
        covered[rows, columns] += 1
    assert (covered[np.triu_indices(n_series)] == 1).all()
