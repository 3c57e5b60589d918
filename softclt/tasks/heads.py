"""Classifiers on frozen embeddings. None sees a test label.

Each takes training features, their classes numbered from 0, and test features. It returns the
predicted classes and a score for every class.
"""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_chunked
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from softclt.series import Floats, Indices

Prediction = tuple[Indices, Floats]

_PENALTIES = [10.0**power for power in range(-4, 5)]
_MOST_FOR_CROSS_VALIDATION = 10_000
_MAX_ITERATIONS = 10**7


def svm(train: Floats, classes: Indices, test: Floats) -> Prediction:
    """The papers' protocol: an RBF SVM, with C from 5-fold cross-validation."""
    model = SVC(C=choose_penalty(train, classes), gamma="scale", max_iter=_MAX_ITERATIONS)
    scores = model.fit(train, classes).decision_function(test)
    return model.predict(test), np.stack([-scores, scores], 1) if scores.ndim == 1 else scores


def choose_penalty(features: Floats, classes: Indices) -> float:
    """Do what a grid search would, but compute each fold's kernel once instead of for every C."""
    if len(features) < 50 or len(features) // (classes.max() + 1) < 5:
        return _PENALTIES[-1]
    if len(features) > _MOST_FOR_CROSS_VALIDATION:
        rows = np.random.default_rng(0).permutation(len(features))[:_MOST_FOR_CROSS_VALIDATION]
        features, classes = features[rows], classes[rows]
    squares = euclidean_distances(features, squared=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        folds = list(StratifiedKFold(5).split(features, classes))
    accuracies = np.zeros(len(_PENALTIES))
    for fitted, held_out in folds:
        if not np.ptp(classes[fitted]):
            continue
        gamma = 1 / (features.shape[1] * features[fitted].var() or 1)
        within, across = (np.exp(-gamma * squares[np.ix_(r, fitted)]) for r in (fitted, held_out))
        for k, penalty in enumerate(_PENALTIES):
            model = SVC(C=penalty, kernel="precomputed", max_iter=_MAX_ITERATIONS)
            predicted = model.fit(within, classes[fitted]).predict(across)
            accuracies[k] += np.mean(predicted == classes[held_out])
    return _PENALTIES[accuracies.argmax()]


def linear(train: Floats, classes: Indices, test: Floats) -> Prediction:
    """Logistic regression on standardised features."""
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=10_000))
    scores = model.fit(train, classes).predict_proba(test)
    return scores.argmax(axis=1), scores


def knn(train: Floats, classes: Indices, test: Floats) -> Prediction:
    """The nearest neighbour on standardised features.

    A class scores by how much nearer its nearest member is than that of any other class.
    """
    scaler, order = StandardScaler().fit(train), np.argsort(classes, kind="stable")
    firsts = np.searchsorted(classes[order], np.arange(classes.max() + 1))
    chunks = pairwise_distances_chunked(scaler.transform(test), scaler.transform(train[order]))
    nearest = np.concatenate([np.minimum.reduceat(chunk, firsts, axis=1) for chunk in chunks])
    best, second = np.partition(nearest, 1, axis=1).T[:2, :, None]
    return nearest.argmin(axis=1), np.where(nearest == best, second, best) - nearest


HEADS: dict[str, Callable[[Floats, Indices, Floats], Prediction]] = {
    "svm": svm,
    "linear": linear,
    "knn": knn,
}
