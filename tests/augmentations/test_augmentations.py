import numpy as np
import pytest
import torch

from softclt.augmentations.crops import draw_crops
from softclt.augmentations.dropout import dropout_mask


def test_crops_stay_inside_each_series(rng):
    for _ in range(500):
        lengths = rng.integers(1, 30, 4)
        crops = draw_crops(lengths, rng)
        assert (np.diff([0 * lengths, *crops, lengths], axis=0) >= 0).all()
        overlaps = crops.overlap_stop - crops.overlap_first
        assert (overlaps == np.minimum(lengths, overlaps.max())).all()


def test_crops_have_the_papers_distribution(rng):
    first, start, end, stop = np.array(
        [draw_crops(np.array([21, 21]), rng) for _ in range(4000)]
    ).T[0]
    assert set(end - start) == set(range(2, 22))
    # An overlap of 11.5 on average leaves 9.5, of which each extension takes a quarter.
    means = [one.mean() for one in (end - start, start - first, stop - end, first)]
    assert means == pytest.approx([11.5, 2.375, 2.375, 2.375], rel=0.06)


@pytest.mark.parametrize("probability", [0, 0.1, 0.9])
def test_dropout_keeps_the_mean(probability):
    mask = dropout_mask((333, 1001), probability, torch.Generator().manual_seed(0))
    assert (mask == 0).float().mean() == pytest.approx(probability, abs=0.002)
    assert mask.mean() == pytest.approx(1, abs=0.02)
