"""What every launcher needs. Under TRITON_INTERPRET=1 the device is the CPU."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch


def upload(array: Any, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.array(array, order="C")).to(device)


def on_device_of(tensor: torch.Tensor) -> AbstractContextManager[Any]:
    """Triton launches on the current device and its current stream, wherever the tensors are."""
    return torch.cuda.device_of(tensor)


def n_processors(device: torch.device) -> int:
    if device.type != "cuda":
        return 1
    return int(torch.cuda.get_device_properties(device).multi_processor_count)
