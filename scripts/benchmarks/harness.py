"""Timing and reporting for the benchmarks."""

import os
import platform
import time
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]


def print_machine(*packages: str) -> None:
    import llvmlite.binding

    processor = f"{platform.machine()} {llvmlite.binding.get_host_cpu_name()}"
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    print(f"{processor}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}\n")


def best_time(work: Callable[[], object], budget: float = 1.0) -> float:
    """Return the fastest of a first call, which may compile, and `budget` seconds of others."""
    started = time.perf_counter()
    work()
    times = [time.perf_counter() - started]
    deadline = time.perf_counter() + budget
    while len(times) < 2 or time.perf_counter() < deadline:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print_row(names)
    print("|" + "---|" * len(names))
