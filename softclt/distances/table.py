"""The one table of distance measures, by name."""

from dataclasses import fields
from typing import Any

from softclt.distances.elastic import DTW, TAM, SoftDTWDivergence
from softclt.distances.lockstep import Cosine, Euclidean
from softclt.distances.measure import Measure
from softclt.errors import InputError, require_choice

MEASURES: dict[str, Any] = {
    "dtw": DTW,
    "soft_dtw": SoftDTWDivergence,
    "tam": TAM,
    "euclidean": Euclidean,
    "cosine": Cosine,
}


def make_measure(metric: str, **options: Any) -> Measure:
    """Look a measure up and check its options. An option of `None` counts as not given."""
    require_choice("metric", metric, MEASURES)
    given = {name: value for name, value in options.items() if value is not None}
    allowed = [option.name for option in fields(MEASURES[metric]) if option.init]
    for name in given.keys() - allowed:
        raise InputError(
            f"The {metric} distance has no option {name}. It takes: {', '.join(allowed) or 'none'}."
        )
    return MEASURES[metric](**given)
