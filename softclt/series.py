"""The one place where user input becomes our array convention.

A series is `(n_timesteps, n_channels)`. Trailing NaN is padding; any other NaN is a missing value.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from softclt.errors import InputError

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.int64]

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_VALUES_PER_CHUNK = 2**22


@dataclass(frozen=True)
class Collection:
    """Series of any lengths. Series `i` is `values[starts[i] : starts[i] + lengths[i]]`.

    Selecting series or cutting windows shares `values`, which is never written to. It may be a
    memory-mapped file of any real type, which `compact` converts a part at a time.
    """

    values: Floats
    starts: Indices
    lengths: Indices

    def __post_init__(self) -> None:
        # One array type also means one compiled version of each kernel.
        frozen = np.ascontiguousarray(self.values).view()
        frozen.setflags(write=False)
        object.__setattr__(self, "values", frozen)

    @classmethod
    def from_padded(cls, array: Floats, lengths: Indices | None = None) -> Self:
        n_series, n_steps, n_channels = array.shape
        return cls(
            array.reshape(n_series * n_steps, n_channels),
            np.arange(n_series) * n_steps,
            np.full(n_series, n_steps) if lengths is None else lengths,
        )

    @classmethod
    def from_list(cls, series: Sequence[Floats]) -> Self:
        lengths = np.array([len(one) for one in series])
        return cls(np.concatenate(series), np.cumsum(lengths) - lengths, lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: int) -> Floats:
        return self.values[self.starts[row] : self.starts[row] + self.lengths[row]]

    def __iter__(self) -> Iterator[Floats]:
        return (self[row] for row in range(len(self)))

    @property
    def n_channels(self) -> int:
        return self.values.shape[1]

    @property
    def arrays(self) -> tuple[Floats, Indices, Indices]:
        """The form in which compiled kernels take a collection."""
        return self.values, self.starts, self.lengths

    def select(self, rows: NDArray[Any] | slice) -> Self:
        starts, lengths = self.starts[rows], self.lengths[rows]
        return type(self)(self.values, np.ascontiguousarray(starts), np.ascontiguousarray(lengths))

    def astype(self, dtype: DTypeLike) -> Self:
        return type(self)(self.values.astype(dtype, copy=False), self.starts, self.lengths)

    def compact(self) -> Self:
        """Return these series end to end, as floats, with no other values between them."""
        starts = np.cumsum(self.lengths) - self.lengths
        n_steps = int(self.lengths.sum())
        shifts = self.starts - starts
        if (shifts == shifts[0]).all():
            values = self.values[shifts[0] : shifts[0] + n_steps]
        else:
            values = self.values[np.repeat(shifts, self.lengths) + np.arange(n_steps)]
        return type(self)(as_floats(values, "X"), starts, self.lengths)

    def chunks(self) -> Iterator[Self]:
        """Yield compact runs of consecutive series, so that a pass needs bounded memory."""
        chunk_numbers = np.cumsum(self.lengths) * self.n_channels // _VALUES_PER_CHUNK
        for rows in np.split(np.arange(len(self)), np.flatnonzero(np.diff(chunk_numbers)) + 1):
            yield self.select(rows).compact()

    def checksum(self) -> str:
        """Identify the content, whatever lies between the series."""
        digest = hashlib.sha256(f"{self.values.dtype} {self.n_channels} {len(self)}".encode())
        digest.update(self.lengths.tobytes())
        for chunk in self.chunks():
            digest.update(chunk.values.tobytes())
        return digest.hexdigest()

    def padded(self, n_steps: int | None = None, fill: float = np.nan) -> Floats:
        """Return a new `(n_series, n_steps, n_channels)` array."""
        n_steps = int(self.lengths.max()) if n_steps is None else n_steps
        values = self.compact().values
        array = np.full((len(self), n_steps, self.n_channels), fill, values.dtype)
        array[np.arange(n_steps) < self.lengths[:, None]] = values
        return array


def as_floats(data: Any, name: str) -> Floats:
    """Convert to an array: float32 stays float32 and all else becomes float64."""
    if type(data) is np.ndarray and (data.dtype is _FLOAT64 or data.dtype is _FLOAT32):
        return data
    if hasattr(data, "detach"):
        data = data.detach().cpu()
        # NumPy has no bfloat16.
        data = data.double() if data.element_size() < 4 else data
    try:
        array = np.asanyarray(data)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        floats = array.astype(_FLOAT32 if array.dtype == _FLOAT32 else _FLOAT64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from error
    return np.asarray(np.ma.filled(floats, np.nan))


def as_series(data: Any, name: str = "x") -> Floats:
    """Shape one series as `(n_timesteps, n_channels)`, without looking at its values."""
    array = as_floats(data, name)
    if array.ndim == 1:
        return array[:, None]
    if array.ndim != 2 or array.shape[1] == 0:
        raise InputError(
            f"{name} must be shaped (n_timesteps,) or (n_timesteps, n_channels); got {array.shape}."
        )
    return array


def as_collection(data: Any, name: str = "X") -> Collection:
    """Read `(n, T, channels)`, `(n, T)` or a list of series, and drop their padding."""
    if isinstance(data, Collection):
        return data
    if isinstance(data, list | tuple) or (
        isinstance(data, np.ndarray) and data.dtype == object and data.ndim == 1
    ):
        collection = _from_sequence(list(data), name)
    else:
        collection = from_array(as_floats(data, name), name)
    return without_padding(collection, name)


def from_array(array: NDArray[Any], name: str) -> Collection:
    """Check the shape of an array of series, without looking at its values."""
    if array.ndim not in (2, 3) or array.size == 0:
        raise InputError(
            f"{name} must be shaped (n_series, n_timesteps) or (n_series, n_timesteps, "
            f"n_channels), none of them 0, or be a list of series; got {array.shape}."
        )
    if array.ndim == 3 and array.shape[1] == 1 and array.shape[2] > 1:
        raise InputError(
            f"{name} is shaped {array.shape}: one time step of {array.shape[2]} channels. "
            f"Channels go last here, so pass {name}.transpose(0, 2, 1)."
        )
    return Collection.from_padded(array if array.ndim == 3 else array[:, :, None])


def _from_sequence(items: list[Any], name: str) -> Collection:
    if not items:
        raise InputError(f"{name} holds no series.")
    series = [as_series(item, f"{name}[{row}]") for row, item in enumerate(items)]
    if all(len(one) == 1 and one.shape[1] > 1 for one in series):
        raise InputError(
            f"Each series in {name} is one time step of many channels. "
            f"Channels go last here, so pass [x.T for x in {name}]."
        )
    for row, one in enumerate(series):
        if one.shape[1] != series[0].shape[1]:
            raise InputError(
                f"{name}[{row}] has {one.shape[1]} channels and {name}[0] has "
                f"{series[0].shape[1]}. Each series is (n_timesteps, n_channels)."
            )
    return Collection.from_list(series)


def without_padding(collection: Collection, name: str) -> Collection:
    """Shorten each series to its last observed step, and refuse infinities."""
    lengths: list[Indices] = []
    for chunk in collection.chunks():
        if np.isfinite(chunk.values).all():
            lengths.append(chunk.lengths)
            continue
        ends = chunk.starts + chunk.lengths
        infinite = np.flatnonzero(np.isinf(chunk.values).any(axis=1))
        if len(infinite):
            row = int(np.searchsorted(ends, infinite[0], side="right"))
            where = name if len(collection) == 1 else f"{name}[{row + sum(map(len, lengths))}]"
            raise InputError(
                f"{where} is infinite at step {infinite[0] - chunk.starts[row]}. "
                "Use NaN for a missing value."
            )
        observed = np.r_[-1, np.flatnonzero(~np.isnan(chunk.values).all(axis=1))]
        last = observed[np.searchsorted(observed, ends) - 1]
        lengths.append(np.maximum(last + 1 - chunk.starts, 0))
    return Collection(collection.values, collection.starts, np.concatenate(lengths))


def interpolate_missing(collection: Collection) -> Collection:
    """Fill each channel's gaps linearly, holding its ends. A channel with no value becomes 0."""
    collection = collection.compact()
    missing = np.isnan(collection.values)
    if not missing.any():
        return collection
    values = collection.values.copy()
    rows = np.searchsorted(collection.starts, np.flatnonzero(missing.any(axis=1)), "right") - 1
    for row in np.unique(rows):
        start = collection.starts[row]
        for channel in values[start : start + collection.lengths[row]].T:
            gaps = np.isnan(channel)
            known = np.flatnonzero(~gaps)
            channel[gaps] = (
                np.interp(np.flatnonzero(gaps), known, channel[known]) if len(known) else 0
            )
    return Collection(values, collection.starts, collection.lengths)


def resample(collection: Collection, n_steps: int) -> Collection:
    """Stretch or shrink every series to `n_steps`, linearly."""
    last = collection.lengths[:, None] - 1
    positions = np.linspace(0, 1, n_steps) * last
    before = positions.astype(np.int64)
    share = (positions - before)[:, :, None].astype(collection.values.dtype)
    left = collection.values[collection.starts[:, None] + before]
    right = collection.values[collection.starts[:, None] + np.minimum(before + 1, last)]
    return Collection.from_padded(left + share * (right - left))
