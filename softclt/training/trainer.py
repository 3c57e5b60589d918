"""Lightning's Trainer, set up for this project."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.strategies import DDPStrategy

from softclt.errors import InputError, require_choice, require_count

_PRECISIONS: dict[str, Any] = {"32": "32-true", "bf16": "bf16-mixed"}


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's banners, and advice that does not apply to batches made from a seed."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*does not have many workers")
        warnings.filterwarnings("ignore", ".*smaller than the logging interval")
        warnings.filterwarnings("ignore", ".*LeafSpec.* is deprecated")
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


def resolve_accelerator(accelerator: str) -> str:
    require_choice("accelerator", accelerator, ("auto", "cpu", "gpu", "cuda"))
    if accelerator in ("gpu", "cuda") and not torch.cuda.is_available():
        raise InputError(f"accelerator is {accelerator!r}, but PyTorch sees no CUDA GPU.")
    return "cuda" if accelerator != "cpu" and torch.cuda.is_available() else "cpu"


def make_trainer(
    accelerator: str = "auto",
    devices: int | list[int] = 1,
    num_nodes: int = 1,
    precision: str = "32",
) -> Trainer:
    """Return a Trainer that goes through its data once and by itself writes and prints nothing."""
    require_choice("precision", precision, _PRECISIONS)
    require_count("num_nodes", num_nodes)
    n_devices = len(devices) if isinstance(devices, list) else devices
    require_count("devices", n_devices)
    distributed = n_devices * num_nodes > 1
    try:
        with quiet_lightning():
            trainer = Trainer(
                accelerator=resolve_accelerator(accelerator),
                devices=devices,
                num_nodes=num_nodes,
                precision=_PRECISIONS[precision],
                strategy=DDPStrategy() if distributed else "auto",
                use_distributed_sampler=False,
                max_epochs=1,
                logger=False,
                enable_checkpointing=False,
                enable_model_summary=False,
                enable_progress_bar=False,
            )
    except (MisconfigurationException, TypeError, ValueError, RuntimeError) as error:
        raise InputError(" ".join(str(error).split())) from error
    # Under DDP, Lightning reads a flag back from the GPU at every step. `Recovery` does that job.
    trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]
    return trainer
