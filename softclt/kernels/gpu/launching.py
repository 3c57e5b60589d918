"""What every launcher needs. Under TRITON_INTERPRET=1 the device is the CPU."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from softclt.errors import InputError


def upload(array: Any, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.array(array, order="C")).to(device)


def on_device_of(tensor: torch.Tensor) -> AbstractContextManager[Any]:
    """Triton launches on the current device and its current stream, wherever the tensors are."""
    return torch.cuda.device_of(tensor)


def require_device_memory(n_bytes: int, device: torch.device) -> None:
    if device.type == "cuda":
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        free = torch.cuda.mem_get_info(device)[0] + reusable
        if n_bytes > free:
            raise InputError(
                f"The distance matrix needs {n_bytes / 1e9:,.1f} GB on {device} and "
                f"{free / 1e9:,.1f} GB is free. Compute it in parts."
            )


def n_processors(device: torch.device) -> int:
    if device.type != "cuda":
        return 1
    return int(torch.cuda.get_device_properties(device).multi_processor_count)
