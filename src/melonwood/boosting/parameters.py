"""The estimators' parameters, and what "auto" makes of them."""

import math
from dataclasses import KW_ONLY, replace
from typing import Annotated, Any, Literal

from melonwood import limits
from melonwood._model.parameters import (
    Count,
    Fraction,
    NonNegative,
    Positive,
    Range,
    parameters,
)
from melonwood.boosting.recipe import LAST_RESORT, Recipe
from melonwood.tree.parameters import MaxFeatures, count_of

Auto = Literal["auto"]

_UNLIMITED = 2**30
_FEW_ROWS, _MANY_ROWS, _FEW_CLASSES = 20_000, 100_000, 4
_MANY_FEATURES = 4096
_RULES = {"sqrt": math.sqrt, "log2": math.log2}


@parameters
class BoostingParameters:
    """The parameters that the classifier and the regressor share."""

    n_estimators: Annotated[int, Range(1, limits.MAX_TREES)] | Auto = "auto"
    _: KW_ONLY
    learning_rate: Positive | Auto = "auto"
    max_depth: Count | Auto | None = "auto"
    max_leaf_nodes: Annotated[int, Range(2)] | None = None
    min_samples_leaf: Count | Fraction = 1
    subsample: Fraction | Auto = "auto"
    max_features: MaxFeatures = "auto"
    l2_regularization: NonNegative | Auto = "auto"
    max_bins: Annotated[int, Range(2, 255)] = 255
    monotonic_cst: Any = None
    categorical_features: Any = None
    time: bool | Auto = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0


def recipes(chosen: BoostingParameters, rows: int, features: int, outputs: int) -> list[Recipe]:
    """The boosters to try. Whatever the user has set holds for all of them."""
    given = _given(chosen, rows, features)
    if chosen.n_estimators != "auto":
        found = [Recipe(max_depth=6, learning_rate=0.1, l2=1.0, max_features=features)]
    else:
        remedy = (
            "Boosting grows a tree for each class in every round, and would try thousands of "
            "rounds. Use a random forest, or set n_estimators."
        )
        limits.require_within(outputs, limits.MAX_TUNED_CLASSES, "classes", remedy)
        found = _defaults(rows, features, outputs)[: 1 if "max_depth" in given else None]
    return [replace(recipe, **given) for recipe in found]


def _defaults(rows: int, features: int, outputs: int) -> list[Recipe]:
    """Boosters that err in different ways, so that their blend errs less than any of them."""
    some = max(1, round(0.4 * features))
    deep = Recipe(
        6,
        0.08,
        l2=3.0 if outputs == 1 else 0.5,
        max_features=some,
        by_size=True,
        undrawn_factor=1 / 3,
    )
    middle = replace(deep, max_depth=4, learning_rate=0.1, subsample=0.8)
    if rows > _MANY_ROWS:
        deeper = replace(deep, max_depth=10, learning_rate=0.15, l2=7 * deep.l2)
        return [deeper, replace(deep, learning_rate=0.2)]
    if features > _MANY_FEATURES:  # Words add up in many small steps, and each node is dear.
        return [replace(middle, learning_rate=0.3 if outputs > _FEW_CLASSES else 0.2)]
    if outputs > _FEW_CLASSES:
        return [
            replace(deep, learning_rate=0.25, random_cuts=2),
            replace(middle, learning_rate=0.3),
        ]
    if rows > _FEW_ROWS:
        return [deep, middle]
    # On a small table, the mean of a few quick boosters beats one slow booster.
    shallow = replace(middle, max_depth=3, learning_rate=0.15, random_cuts=2)
    return [
        replace(r, learning_rate=2 * r.learning_rate, repeats=3) for r in (deep, middle, shallow)
    ]


def _given(chosen: BoostingParameters, rows: int, features: int) -> dict[str, Any]:
    """The fields of a recipe that the parameters fix."""
    given: dict[str, Any] = {
        "min_leaf_rows": count_of("min_samples_leaf", chosen.min_samples_leaf, rows, least=1)
    }
    if chosen.max_leaf_nodes:
        given |= {
            "max_leaves": min(int(chosen.max_leaf_nodes), _UNLIMITED),
            "max_depth": _UNLIMITED,
        }
    if chosen.max_depth != "auto":
        given["max_depth"] = min(int(chosen.max_depth or _UNLIMITED), _UNLIMITED)
    if chosen.learning_rate != "auto":
        given["learning_rate"] = chosen.learning_rate
    if chosen.subsample != "auto":
        given |= {"subsample": chosen.subsample, "by_size": False}
    if chosen.l2_regularization != "auto":
        given["l2"] = chosen.l2_regularization
    if chosen.max_features != "auto":
        wanted = chosen.max_features or features
        wanted = max(1, int(_RULES[wanted](features))) if isinstance(wanted, str) else wanted
        given["undrawn_factor"] = LAST_RESORT
        given["max_features"] = count_of("max_features", wanted, features, least=1, rounded=int)
    if given.get("subsample") == 1 and given.get("max_features", 0) >= features:
        given["repeats"] = 1  # Nothing is left to chance.
    return given
