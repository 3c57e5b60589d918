"""The task that follows training, or that evaluates a checkpoint."""

from softclt.cli.schema import TaskConfig
from softclt.data import Dataset
from softclt.errors import InputError, require_choice
from softclt.tasks.classification import check_classification, classify
from softclt.training.model import Model


def check_task(task: TaskConfig, dataset: Dataset | None) -> None:
    require_choice("task", task.name, ("classification", "none"))
    if task.name == "none":
        return
    if dataset is None:
        raise InputError("Classification needs labels, and a .npy file has none. Add task=none.")
    check_classification(dataset.train.labels, task.head)


def run_task(task: TaskConfig, model: Model, dataset: Dataset | None) -> dict[str, float]:
    if dataset is None or task.name == "none":
        return {}
    train, test = dataset.train, dataset.test
    features = model.transform(train.series), model.transform(test.series)
    return classify(features[0], train.labels, features[1], test.labels, task.head)
