"""Measure how time and memory grow with the length of the loss and with the number of series."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from harness import REPOSITORY, duration, print_header, print_machine, print_row

LOSS = """
import torch
from softclt.losses import SoftCLTLoss
z1, z2 = (torch.randn(8, {length}, 320, requires_grad=True) for _ in range(2))
SoftCLTLoss()(z1, z2, torch.rand(8, 8)).backward()
"""


def measure(*arguments: str, folder: str = ".") -> list[str]:
    """Run Python, and return its time and peak resident memory, mapped files included."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Error: this failed: {arguments}")
    return [duration(time.perf_counter() - started), f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB"]


def main() -> None:
    print_machine("torch", "lightning")
    print_header("Loss and gradient, batch 8", "Whole process", "Peak memory")
    for length in (750, 1500, 3000, 6000):
        print_row([f"length {length}", *measure("-c", LOSS.format(length=length))])

    print()
    print_header("200 steps, length 128", "File", "Whole process", "Peak memory")
    rng, train = np.random.default_rng(0), str(REPOSITORY / "train.py")
    for n_series in (10**4, 10**5, 10**6):
        with tempfile.TemporaryDirectory() as folder:
            np.save(f"{folder}/X.npy", rng.standard_normal((n_series, 128), np.float32))
            overrides = "data.path=X.npy task=none trainer.max_steps=200 trainer.accelerator=cpu"
            figures = measure(train, *overrides.split(), folder=folder)
        print_row([f"{n_series:,} series", f"{n_series * 512 / 1e6:.0f} MB", *figures])


if __name__ == "__main__":
    main()
