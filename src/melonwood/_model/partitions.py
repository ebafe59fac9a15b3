"""The one door by which a model hands a Dask table to the cluster layer."""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from melonwood._dask import is_lazy

_PREDICTING = (
    "predict",
    "predict_proba",
    "predict_log_proba",
    "predict_interval",
    "decision_function",
    "score_samples",
    "anomaly_score",
)


class PredictsOnPartitions:
    """Makes a subclass's predicting methods answer a Dask table lazily, a partition at a time."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in _PREDICTING:
            method = inspect.getattr_static(cls, name, None)
            if inspect.isfunction(method) and not hasattr(method, "takes_partitions"):
                setattr(cls, name, taking_partitions(method, name))


def cluster_layer() -> ModuleType:
    """The layer above, which a Dask table needs and nothing else may import."""
    from melonwood import cluster

    return cluster


def taking_partitions(method: Callable[..., Any], name: str = "") -> Callable[..., Any]:
    """`method`, which also answers a Dask table."""
    name = name or method.__name__

    @functools.wraps(method)
    def either(model: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if is_lazy(X):
            return cluster_layer().predict(model, X, name, *arguments, **options)
        return method(model, X, *arguments, **options)

    vars(either)["takes_partitions"] = True
    return either
