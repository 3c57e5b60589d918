"""Check the Triton kernels on a card, and then time them.

Needs only torch, triton, numba, numpy, scipy and pytest. pysdtw is timed too if it is installed.
"""

import importlib.util
import subprocess
import sys
from functools import partial
from typing import Any

import numpy as np
import torch
from harness import REPOSITORY, best_time, duration, print_header, print_machine, print_row

# Lets a bare clone run this, with nothing installed.
sys.path.insert(0, str(REPOSITORY))
from softclt.distances import pairwise
from softclt.losses import SoftDTWLoss

CHECKS = ["tests/kernels", "tests/losses", "tests/networks"]


def report(name: str, n_cells: float, seconds: float) -> None:
    print_row([name, duration(seconds), f"{n_cells / seconds:.2e}"])


def time_matrices(device: str, scale: float = 1) -> None:
    for metric, n_series, length, n_channels in (
        ("dtw", 4096, 512, 1),
        ("dtw", 8192, 64, 1),
        ("dtw", 2048, 256, 12),
        ("dtw", 16, 8192, 1),
        ("soft_dtw", 2048, 512, 1),
    ):
        n_series, length = max(2, int(n_series * scale)), max(2, int(length * scale))
        X = np.random.default_rng(0).normal(size=(n_series, length, n_channels)).astype(np.float32)
        seconds = best_time(partial(pairwise, X, metric=metric, device=device))
        name = f"pairwise {metric}, {n_series} x {length} x {n_channels}, copies included"
        report(name, n_series * (n_series - 1) / 2 * length**2, seconds)


def time_losses(device: str, scale: float = 1) -> None:
    def step(loss: Any, x: torch.Tensor, y: torch.Tensor) -> float:
        return torch.autograd.grad(loss(x, y).sum(), x)[0][0, 0, 0].item()

    losses = {"SoftDTWLoss": SoftDTWLoss()}
    if importlib.util.find_spec("pysdtw"):
        import pysdtw

        losses["pysdtw"] = pysdtw.SoftDTW(1.0, use_cuda=device == "cuda")
    for batch, length in ((256, 1024), (32, 128)):
        batch, length = max(2, int(batch * scale)), max(2, int(length * scale))
        x, y = (torch.randn(batch, length, 2, device=device, requires_grad=True) for _ in range(2))
        for name, loss in losses.items():
            seconds = best_time(partial(step, loss, x, y))
            report(f"{name} with gradient, {batch} x {length} x 2", batch * length**2, seconds)


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("Error: PyTorch sees no CUDA GPU.")
    checks = subprocess.run([sys.executable, "-m", "pytest", "-m", "gpu", *CHECKS], cwd=REPOSITORY)
    if checks.returncode:
        sys.exit("Error: the checks failed, so timings would mean nothing.")
    print(torch.cuda.get_device_name())
    print_machine("torch", "triton")
    print_header("Work, float32", "Time", "Cells per second")
    time_matrices("cuda")
    time_losses("cuda")


if __name__ == "__main__":
    main()
