"""A run's folder and what goes in it."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from softclt.cli.schema import RunConfig
from softclt.errors import InputError
from softclt.files import atomic_write

CONFIG, METRICS, MODEL, LAST = "config.yaml", "metrics.json", "model.ckpt", "last.ckpt"


def _taken(folder: Path, name: str) -> str:
    return f"{folder} already holds {name}. Choose another output_dir, or add overwrite=true."


def require_unused(folder: Path) -> None:
    for name in (MODEL, LAST, METRICS, CONFIG):
        if (folder / name).exists():
            raise InputError(_taken(folder, name))


def start_folder(folder: Path, config: RunConfig, reuse: bool) -> None:
    """Write the resolved configuration. Of two runs that want one folder, the second is refused."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with (folder / CONFIG).open("w" if reuse else "x", encoding="utf-8") as file:
            file.write(OmegaConf.to_yaml(asdict(config)))
    except FileExistsError as error:
        raise InputError(_taken(folder, CONFIG)) from error


def report(folder: Path, title: str, metrics: dict[str, float]) -> None:
    """Write the metrics, and print them as a table."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    with atomic_write(folder / METRICS) as file:
        file.write(json.dumps(metrics, indent=2).encode() + b"\n")
    table = Table(Column(Text(title)), Column("value", justify="right"))
    for name, value in metrics.items():
        table.add_row(name, f"{value:.4f}" if isinstance(value, float) else str(value))
    Console().print(table)
    print(f"Saved in {folder}")


class SweepGuard(Callback):
    """Stops a sweep before Hydra overwrites the record of an earlier one."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        folder = Path(config.hydra.sweep.dir)
        if config.overwrite:
            return
        if (folder / CONFIG).exists():
            sys.exit(f"Error: {_taken(folder, 'a run')}")
        if (folder / "multirun.yaml").exists() and any(folder.glob("*/*")):
            sys.exit(f"Error: {_taken(folder, 'a sweep')}")
