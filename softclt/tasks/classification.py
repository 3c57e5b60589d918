"""Classification of frozen embeddings."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, f1_score

from softclt.errors import InputError, require_choice
from softclt.series import Floats
from softclt.tasks.heads import HEADS


def check_classification(train_labels: NDArray[Any], head: str) -> None:
    """Raise now what `classify` would raise after training."""
    require_choice("task.head", head, HEADS)
    if len(np.unique(train_labels)) < 2:
        raise InputError("Classification needs at least 2 classes in the training set.")


def classify(
    train: Floats,
    train_labels: NDArray[Any],
    test: Floats,
    test_labels: NDArray[Any],
    head: str = "svm",
) -> dict[str, float]:
    """Fit a head on the training split, and score it on the test split.

    AUPRC is the average precision of each class against the rest, averaged over the test classes.
    """
    check_classification(train_labels, head)
    names, classes = np.unique(train_labels, return_inverse=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes is greater than 50%")
        predicted, scores = HEADS[head](train.astype(np.float64), classes, test.astype(np.float64))
        macro_f1 = f1_score(test_labels, names[predicted], average="macro", zero_division=0)
    # A class that training never saw has no score to rank by.
    scores_of, unranked = dict(zip(names, scores.T, strict=True)), np.zeros(len(test))
    precisions = [
        average_precision_score(test_labels == name, scores_of.get(name, unranked))
        for name in np.unique(test_labels)
    ]
    return {
        "accuracy": float(np.mean(names[predicted] == test_labels)),
        "macro_f1": float(macro_f1),
        "auprc": float(np.mean(precisions)),
    }
