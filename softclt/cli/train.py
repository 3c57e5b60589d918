"""`softclt-train`: train an encoder, save it, and evaluate it."""

from softclt.cli.launch import launch
from softclt.cli.schema import TrainConfig


def _job(config: TrainConfig) -> None:
    # Imported late, so that --help and mistakes in the configuration do not wait for torch.
    from softclt.cli.train_job import train

    train(config)


def main() -> None:
    launch("train", TrainConfig, _job)
