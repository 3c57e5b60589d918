"""Dataset records."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softclt.series import Collection


@dataclass(frozen=True)
class Split:
    series: Collection
    labels: NDArray[np.str_]


@dataclass(frozen=True)
class Dataset:
    name: str
    train: Split
    test: Split

    def describe(self) -> str:
        train, test = self.train.series, self.test.series
        return (
            f"{self.name}: {len(train):,} training and {len(test):,} test series; "
            f"classes {len(np.unique(self.train.labels))}; {describe(train, test)}"
        )


def describe(*parts: Collection) -> str:
    lengths = np.concatenate([part.lengths for part in parts])
    steps = f"{lengths.min()} to {lengths.max()}" if np.ptp(lengths) else f"{lengths[0]}"
    missing = sum(np.isnan(chunk.values).sum() for part in parts for chunk in part.chunks())
    return f"length {steps}; channels {parts[0].n_channels}; missing values {missing:,}"
