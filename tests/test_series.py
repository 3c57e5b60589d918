import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from softclt.errors import InputError
from softclt.series import as_collection, interpolate_missing, resample

NAN = np.nan
PADDED = np.array([[1, NAN, 3, 4], [5, 6, NAN, NAN], [NAN] * 4, [NAN, 7, NAN, NAN]])


@pytest.mark.parametrize(
    "data",
    [
        PADDED,
        PADDED[:, :, None],
        np.asfortranarray(PADDED),
        torch.tensor(PADDED, requires_grad=True),
        np.ma.masked_equal(np.nan_to_num(PADDED), 0),
        [[1, None, 3, 4], [5, 6], [], [NAN, 7, NAN]],
    ],
)
def test_every_form_gives_the_same_collection(data, monkeypatch):
    expected = as_collection(PADDED).checksum()
    monkeypatch.setattr("softclt.series._VALUES_PER_CHUNK", 3)
    collection = as_collection(data)
    assert collection.lengths.tolist() == [4, 2, 0, 2]
    assert_array_equal(collection.padded()[:, :, 0], PADDED)
    assert collection.checksum() == expected


def test_the_callers_array_stays_writable():
    array = np.zeros((2, 3, 1))
    assert not as_collection(array).values.flags.writeable
    assert array.flags.writeable


def test_interpolation_is_per_series_and_channel():
    series = [[[NAN, NAN], [2, NAN], [NAN, NAN], [6, NAN]], [[NAN, 1], [9, NAN]]]
    filled = interpolate_missing(as_collection(series))
    assert filled.values.T.tolist() == [[2, 2, 4, 6, 9, 9], [0, 0, 0, 0, 1, 1]]


def test_resample():
    assert_allclose(
        resample(as_collection([[0, 4], [7]]), 3).padded()[..., 0], [[0, 2, 4], [7] * 3]
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros((5, 1, 30)), r"transpose\(0, 2, 1\)"),
        ([np.zeros((1, 30)), np.zeros((1, 20))], r"x\.T for x in X"),
        ([np.zeros((4, 2)), np.zeros((4, 3))], "3 channels and X.0. has 2"),
        (np.zeros(5), "must be shaped"),
        (np.zeros((0, 5)), "none of them 0"),
        ([], "no series"),
        (np.zeros((2, 2), complex), "real numbers"),
    ],
)
def test_errors(data, message):
    with pytest.raises(InputError, match=message):
        as_collection(data)
