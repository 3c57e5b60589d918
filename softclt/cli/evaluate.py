"""`softclt-evaluate`: run a task on a saved encoder."""

import logging
from pathlib import Path

from softclt.cli import output
from softclt.cli.launch import launch
from softclt.cli.schema import EvaluateConfig
from softclt.cli.tracking import check_logger, tracking
from softclt.errors import InputError

logger = logging.getLogger(__name__)


def evaluate(config: EvaluateConfig) -> None:
    # Imported late, so that --help and mistakes in the configuration do not wait for torch.
    from softclt.cli.scoring import check_task, run_task
    from softclt.data import load_archive
    from softclt.training.checkpoint import load_checkpoint
    from softclt.training.trainer import resolve_accelerator

    if config.task.name == "none" or config.data.path is not None:
        raise InputError("Evaluation needs task=classification and a labelled data.name.")
    folder, data = Path(config.output_dir).expanduser(), config.data
    if not config.overwrite:
        output.require_unused(folder)
    check_logger(config.logger)
    model = load_checkpoint(config.checkpoint).model
    model.encoder.to(resolve_accelerator(config.accelerator))
    if data.name is None:
        source = model.record.get("data")
        if not isinstance(source, dict) or "name" not in source:
            raise InputError(f"{config.checkpoint} names no labelled dataset. Set data.name.")
        data.name, data.root = str(source["name"]), data.root or source.get("root")
    dataset = load_archive(data.name, data.root, config.cache_dir)
    logger.info(dataset.describe())
    check_task(config.task, dataset)
    metrics = run_task(config.task, model, dataset)

    output.start_folder(folder, config, config.overwrite)
    output.report(folder, dataset.name, metrics)
    with tracking(config, folder, "evaluate") as tracker:
        tracker.log_metrics(metrics)


def main() -> None:
    launch("evaluate", EvaluateConfig, evaluate)
