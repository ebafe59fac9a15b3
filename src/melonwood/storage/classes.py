"""The only classes that a model file can name, and the types that their fields must have."""

import dataclasses
import functools
import numbers
import types
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from melonwood._errors import InputError
from melonwood._model.fitted import Unset
from melonwood.storage.archive import Refusal

# A file holds the name on the left, which never changes. The class may move or be renamed.
CLASSES = {
    "bagging_classifier": "melonwood.ensemble.bagging.estimators:BaggingClassifier",
    "bagging_regressor": "melonwood.ensemble.bagging.estimators:BaggingRegressor",
    "bags": "melonwood.ensemble.common.bags:Bags",
    "baseline_classifier": "melonwood.evaluation.baseline:BaselineClassifier",
    "baseline_regressor": "melonwood.evaluation.baseline:BaselineRegressor",
    "boosted_trees": "melonwood.boosting.trees:BoostedTrees",
    "c45_classifier": "melonwood.tree.multiway:C45Classifier",
    "calibration": "melonwood._model.calibration:Calibration",
    "column": "melonwood.data.columns:Column",
    "cost_sensitive": "melonwood.evaluation.cost_sensitive:CostSensitive",
    "costs": "melonwood.metrics.costs:Costs",
    "decision_tree_classifier": "melonwood.tree.cart:DecisionTreeClassifier",
    "decision_tree_regressor": "melonwood.tree.cart:DecisionTreeRegressor",
    "fingerprint": "melonwood._model.fingerprint:Fingerprint",
    "gradient_boosting_classifier": "melonwood.boosting.estimators:GradientBoostingClassifier",
    "gradient_boosting_regressor": "melonwood.boosting.estimators:GradientBoostingRegressor",
    "histograms": "melonwood.data.histograms:Histograms",
    "id3_classifier": "melonwood.tree.multiway:ID3Classifier",
    "intervals": "melonwood.ensemble.intervals.learning:Intervals",
    "wander": "melonwood.ensemble.intervals.wander:Wander",
    "isolation_forest": "melonwood.ensemble.isolation.estimators:IsolationForest",
    "isolation_trees": "melonwood.ensemble.isolation.trees:IsolationTrees",
    "learnt_rows": "melonwood.data.learnt:LearntRows",
    "linear_classifier": "melonwood.linear.estimators:LinearClassifier",
    "linear_regressor": "melonwood.linear.estimators:LinearRegressor",
    "linear_terms": "melonwood.linear.terms:Terms",
    "moments": "melonwood._model.summary:Moments",
    "notation": "melonwood.data.notation:Notation",
    "number_columns": "melonwood.data.number_columns:NumberColumns",
    "out_of_bag": "melonwood.ensemble.common.out_of_bag:OutOfBag",
    "packed_trees": "melonwood.ensemble.trees.packed:PackedTrees",
    "pruning_curve": "melonwood.tree.pruning:PruningCurve",
    "extra_trees_classifier": "melonwood.ensemble.forest.extra_trees:ExtraTreesClassifier",
    "extra_trees_regressor": "melonwood.ensemble.forest.extra_trees:ExtraTreesRegressor",
    "random_forest_classifier": "melonwood.ensemble.forest.estimators:RandomForestClassifier",
    "random_forest_regressor": "melonwood.ensemble.forest.estimators:RandomForestRegressor",
    "random_over_sampler": "melonwood.imbalance.samplers:RandomOverSampler",
    "random_under_sampler": "melonwood.imbalance.samplers:RandomUnderSampler",
    "rarity": "melonwood.ensemble.isolation.rarity:Rarity",
    "rebalanced": "melonwood.imbalance.rebalanced:Rebalanced",
    "schema": "melonwood.data.schema:Schema",
    "sharpening": "melonwood._model.calibration:Sharpening",
    "smote": "melonwood.imbalance.smote:SMOTE",
    "summary": "melonwood._model.summary:Summary",
    "target_importances": "melonwood.ensemble.forest.several_targets:TargetImportances",
    "tree": "melonwood.tree.structure:Tree",
    "vector_trees": "melonwood.ensemble.trees.vector_trees:VectorTrees",
}

_SCALARS: dict[Any, Any] = {bool: bool | np.bool_, int: numbers.Integral, float: numbers.Real}


def named(name: str, estimator: bool) -> Any:
    """The estimator, or else the dataclass, of this name. Only its own module is imported."""
    if name not in CLASSES:
        raise Refusal(f"It holds a {name!r}, so it is damaged or from a newer melonwood.")
    kind = resolve_name(CLASSES[name])
    if hasattr(kind, "get_params") != estimator:
        raise InputError(f"{name} is not a {'model' if estimator else 'record'}")
    return kind


@functools.cache
def name_of(kind: type) -> str | None:
    """What a file calls `kind`. A subclass, or a namesake from another library, has no name."""
    path = f"{kind.__module__}:{kind.__qualname__}"
    return next((name for name, listed in CLASSES.items() if listed == path), None)


@functools.cache
def fields(kind: type) -> dict[str, Any]:
    """The annotation of each field of a dataclass, or of each fitted attribute of an estimator."""
    hints = get_type_hints(kind)
    if dataclasses.is_dataclass(kind):
        return {field.name: hints[field.name] for field in dataclasses.fields(kind) if field.init}
    return {name: hint for name, hint in hints.items() if name.endswith("_")}


def check_fields(kind: type, state: Mapping[str, Any]) -> None:
    """Refuse fields that `kind` does not declare, or declares otherwise, and missing ones."""
    declared = fields(kind)
    for name, value in state.items():
        if name not in declared:
            raise InputError(f"{kind.__name__} has no field {name!r}")
        if not conforms(value, declared[name]):
            found = f"an array of {value.dtype}" if type(value) is np.ndarray else f"{value!r:.60}"
            raise InputError(f"{kind.__name__}.{name} cannot be {found}")
    # A field with a default may be absent, which is how older files open in later releases.
    if not dataclasses.is_dataclass(kind):
        for name in declared.keys() - state.keys():
            if isinstance(getattr(kind, name, Unset()), Unset):
                raise InputError(f"{kind.__name__}.{name} is missing")


def conforms(value: Any, annotation: Any) -> bool:
    """Whether `value` is of the annotated type, down to its items and its dtype."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if hasattr(annotation, "__value__"):  # A `type` alias, as NDArray is in newer NumPy.
        return conforms(value, annotation.__value__[parts] if parts else annotation.__value__)
    if origin is None:
        if annotation is int and isinstance(value, bool):  # NumPy takes no boolean for a size.
            return False
        return annotation is Any or isinstance(value, _SCALARS.get(annotation, annotation))
    if origin in (Union, types.UnionType):
        return any(conforms(value, part) for part in parts)
    if origin is Literal:
        return any(type(value) is type(choice) and value == choice for choice in parts)
    if not isinstance(value, origin):
        return False
    if origin is np.ndarray:
        scalars = _choices(*get_args(parts[1]))
        return any(s is Any or np.issubdtype(value.dtype, get_origin(s) or s) for s in scalars)
    if origin is tuple and parts[-1] is not ...:
        return len(value) == len(parts) and all(map(conforms, value, parts))
    if isinstance(value, Mapping) and not all(conforms(item, parts[1]) for item in value.values()):
        return False
    # A column can have millions of levels; their types settle it without a call for each.
    is_plain = set(map(type, value)) <= set(_choices(parts[0]))
    return is_plain or all(conforms(item, parts[0]) for item in value)


def _choices(annotation: Any) -> tuple[Any, ...]:
    is_union = get_origin(annotation) in (Union, types.UnionType)
    return get_args(annotation) if is_union else (annotation,)
