"""Settings that speak of classes, settled on the whole target before a fit sees only a part."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from melonwood._errors import InputError
from melonwood._model.estimator import TableEstimator
from melonwood._model.wrapper import MetaEstimator
from melonwood._routing.structure import members
from melonwood.data.several_targets import read_classes
from melonwood.data.targets import encode_classes, for_each_class
from melonwood.metrics import Costs


def for_target(model: Any, y: Any, costs: Costs | None = None) -> Any:
    """A copy of `model` that means the same on any part of the rows of `y`.

    Its class weights name every class, and its own costs their positive class. Each tree inside it
    that has no costs gets `costs`, which are to decide by its probabilities, for its pruning.
    """
    model = clone(model)
    if is_classifier(model):
        _settle(model, y, costs)
    return model


def _counts_errors(tree: Any) -> bool:
    """CART does so only in cross-validation. Costs would just keep bagging from its short cuts."""
    return bool(getattr(tree, "ccp_alpha", "cv") == "cv")


def _settle(model: Any, y: Any, costs: Costs | None) -> None:
    if isinstance(model, TableEstimator | MetaEstimator):
        # A setting that does not suit y is left for the model's own fit to refuse.
        with contextlib.suppress(InputError):
            if isinstance(getattr(model, "class_weight", None), Mapping):
                classes = encode_classes(y, None)[0].tolist()
                model.class_weight = for_each_class(model.class_weight, classes)
            elif isinstance(getattr(model, "class_weight", None), list) and np.ndim(y) == 2:
                pairs = zip(model.class_weight, read_classes(y, len(y))[0], strict=False)
                model.class_weight[: np.shape(y)[1]] = [
                    for_each_class(own, known.tolist()) if isinstance(own, Mapping) else own
                    for own, known in pairs
                ]
            if isinstance(getattr(model, "costs", None), Costs):
                model.costs, costs = model.costs.for_target(y), None
            elif getattr(model, "costs", "") is None and _counts_errors(model):
                model.costs = costs
    if not (inside := members(model)):
        return
    if getattr(model, "voting", None) == "hard":  # Votes cast by cost would count it twice.
        costs = None
    if hasattr(model, "estimators") or getattr(model, "method", None) == "temperature":
        # Voting, stacking and temperature scaling show their members the classes as 0, 1, ...
        classes, y = encode_classes(y, None)
        costs = costs and Costs.from_matrix(costs.matrix_for(classes), np.arange(len(classes)))
    elif not (isinstance(model, MetaEstimator | Pipeline) or hasattr(model, "cv")):
        return  # Such as one against the rest, whose members learn other classes than those of y.
    for member in filter(is_classifier, inside):
        _settle(member, y, costs)
