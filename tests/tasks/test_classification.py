import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from softclt.errors import InputError
from softclt.tasks.classification import classify
from softclt.tasks.heads import HEADS, choose_penalty, knn


def blobs(rng, n, n_classes, spread):
    classes = np.arange(n) % n_classes
    return np.eye(n_classes, 6)[classes] + spread * rng.normal(size=(n, 6)), classes


@pytest.mark.parametrize("seed", range(3))
def test_penalty_matches_a_grid_search(seed):
    X, y = blobs(np.random.default_rng(seed), 80, 3, 0.6)
    search = GridSearchCV(SVC(), {"C": 10.0 ** np.arange(-4, 5)}, cv=5).fit(X, y)
    assert choose_penalty(X, y) == pytest.approx(search.best_params_["C"])
    assert choose_penalty(X[:49], y[:49]) == choose_penalty(X, np.arange(80) % 17) == 1e4


def test_knn_matches_scikit_learn(rng):
    (X, y), (test, _) = blobs(rng, 40, 4, 1), blobs(rng, 90, 4, 1)
    expected = make_pipeline(StandardScaler(), KNeighborsClassifier(1)).fit(X, y).predict(test)
    predicted, scores = knn(X, y, test)
    assert predicted.tolist() == scores.argmax(1).tolist() == expected.tolist()


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_metrics_by_hand(rng, head, n_classes):
    names = np.array(["b", "a", "A"])
    (X, y), (test, truth) = blobs(rng, 60, n_classes, 0.01), blobs(rng, 6, n_classes, 0.01)
    X, test = X[:, :n_classes], test[:, :n_classes]
    perfect = classify(X, names[y], test, names[truth], head)
    assert perfect == {"accuracy": 1, "macro_f1": 1, "auprc": 1}
    renamed = classify(X, names[y], test, np.where(truth == 0, "unseen", names[truth]), head)
    rest = n_classes - 1
    assert renamed == pytest.approx(
        {
            "accuracy": rest / n_classes,
            "macro_f1": rest / (n_classes + 1),
            "auprc": (rest + 1 / n_classes) / n_classes,
        }
    )


def test_one_class_is_an_error():
    with pytest.raises(InputError, match="at least 2 classes"):
        classify(np.eye(2), np.array([1, 1]), np.eye(2), np.array([1, 2]))
