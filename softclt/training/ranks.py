"""Agreement between the processes of one run, on the host, so that no GPU has to wait."""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import distributed


class Ranks:
    def __init__(self, group: Any = None) -> None:
        self._group = group
        self.rank = 0 if group is None else distributed.get_rank(group)
        self.size = 1 if group is None else distributed.get_world_size(group)

    @classmethod
    def join(cls, world_size: int) -> Self:
        return cls(distributed.new_group(backend="gloo") if world_size > 1 else None)

    def add_up(self, array: NDArray[Any]) -> NDArray[Any]:
        """Replace a contiguous `array` by its sum over the ranks."""
        if self.size > 1:
            distributed.all_reduce(torch.from_numpy(array), group=self._group)
        return array

    def largest(self, number: int) -> int:
        numbers = np.zeros(self.size, np.int64)
        numbers[self.rank] = number
        return int(self.add_up(numbers).max())
