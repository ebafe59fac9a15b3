"""Fitting any estimator so that the rows' weights, groups and times reach every model inside it.

scikit-learn's metadata routing is not enough alone: it is off by default, each member has to ask,
AdaBoost refuses it, and stacking gives no groups to its folds. So it is used for one level at a
time, to reach a `_Relay` that stands in for each member and starts again from there.
"""

import functools
import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from melonwood._dask import is_lazy
from melonwood._errors import InputError
from melonwood._model.estimator import TableEstimator
from melonwood._model.wrapper import MetaEstimator
from melonwood._routing.structure import default_members, is_predictor, members, parts, unwrap
from melonwood.data.targets import encode_classes, encode_groups, encode_weights
from melonwood.splits import count_rows, deal_folds

Weights = NDArray[np.float64] | None

_DEFAULT_FOLDS = 5  # What scikit-learn means by cv=None.


def fit_model(
    model: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
) -> Any:
    """Fit `model` in place, and return it. Weights that it cannot take are refused.

    `times` go to the models whose own folds can follow them. Equal times say there is no order.
    """
    if sample_weight is not None:
        require_weighable(model)
        if not is_lazy(X):
            sample_weight = encode_weights(sample_weight, count_rows(X))
            # Equal weights say nothing, but their size would change a linear model's penalty.
            if ((sample_weight == 0) | (sample_weight == sample_weight.max())).all():
                sample_weight = np.sign(sample_weight)
    _fit(model, X, y, sample_weight, groups, times)
    return model


def takes_weights(model: Any) -> bool:
    """Whether every model inside `model` can be trained with weights."""
    return _unweighable(model) is None


def require_weighable(model: Any) -> None:
    """Refuse a model that would have to drop weights, naming the part at fault."""
    if (part := _unweighable(model)) is not None:
        name = "A pipeline that resamples" if _resamples(part) else type(part).__name__
        raise InputError(f"{name} takes no sample_weight. Leave it out, or use another model.")


def _fit(model: Any, X: Any, y: Any, weights: Weights, groups: Any, times: Any) -> None:
    groups = groups if groups is not None and _uses_groups(model) else None
    times = times if times is not None and _uses_times(model) else None
    if weights is None and groups is None and times is None:
        model.fit(X, y)
    elif isinstance(model, Pipeline) and not _resamples(model):
        last = model.steps[-1][1]
        _fit(last, _fit_transformers(model, X, y, weights, groups), y, weights, groups, times)
    elif has_fit_parameter(model, "groups"):
        with config_context(enable_metadata_routing=False):
            times = times if has_fit_parameter(model, "times") else None
            model.fit(X, y, **_given(sample_weight=weights, groups=groups, times=times))
    else:
        _fit_with_relays(model, X, y, weights, groups, times)


def _fit_transformers(pipeline: Any, X: Any, y: Any, weights: Weights, groups: Any) -> Any:
    """`X` for a pipeline's last step. The others get only what they ask for through routing."""
    if len(pipeline) == 1:
        return X
    head, given = pipeline[:-1], _given(sample_weight=weights, groups=groups)
    with ExitStack() as stack:
        for _, step in head.steps:
            # Such as RFECV in scikit-learn 1.8, to which a pipeline cannot hand the groups.
            unreached = _asks(step, "fit", given) - _asks(step, "fit_transform", given)
            if "groups" in unreached and hasattr(step, "cv"):
                stack.enter_context(_changed(step, {"cv": _group_folds(step, X, y, groups)}))
        asked = {name for part in parts(head) for name in _asks(part, "fit", given)}
        with config_context(enable_metadata_routing=bool(asked)):
            X = head.fit_transform(X, y, **{name: given[name] for name in asked})
    pipeline.steps = [*head.steps, pipeline.steps[-1]]  # With a cache, copies were fitted.
    return X


def _asks(part: Any, method: str, given: dict[str, Any]) -> set[str]:
    """What `method` asks for through routing. A part that knows no routing asks for nothing."""
    if hasattr(part, "get_metadata_routing"):
        with suppress(NotImplementedError):
            return part.get_metadata_routing().consumes(method, given)
    return set()


def _fit_with_relays(model: Any, X: Any, y: Any, weights: Weights, groups: Any, times: Any) -> None:
    """Fit a model whose own folds and members, if it has any, may need what is known of rows."""
    changes = {}
    if groups is not None and hasattr(model, "cv"):
        changes["cv"] = _group_folds(model, X, y, groups)
    needy = [member for member in members(model) if groups is not None and _uses_groups(member)]
    wanted = _given(groups=groups if needy else None, times=times)
    relays = _hands_on(model) and bool(wanted or (weights is not None and not _weighs(model)))
    if relays:
        changes |= _relayed_members(model)
        if weights is not None and getattr(model, "scoring", None) is not None:
            changes["scoring"] = _asking_for_weights(model.scoring)
    elif wanted:
        member = needy[0] if needy else next(filter(_uses_times, members(model)))
        outer, inner, what = type(model).__name__, type(member).__name__, " and ".join(wanted)
        warnings.warn(f"{outer} cannot hand the {what} on to {inner}.", stacklevel=2)
    with _changed(model, changes), config_context(enable_metadata_routing=relays):
        model.fit(X, y, **_given(sample_weight=weights), **(wanted if relays else {}))
    if relays:
        vars(model).update({name: _each(value, _released) for name, value in vars(model).items()})


def _unweighable(model: Any) -> Any:
    """A part of `model` that cannot be trained with weights, or None."""
    if isinstance(model, FrozenEstimator) or _weighs(model):
        return None
    if _hands_on(model) or (isinstance(model, MetaEstimator) and members(model)):
        return next((p for p in map(_unweighable, members(model)) if p is not None), None)
    return None if has_fit_parameter(model, "sample_weight") else model


def _weighs(model: Any) -> bool:
    """Whether `model` needs no help with weights, as AdaBoost does not. A calibrator does."""
    passes_them = isinstance(model, MetaEstimator) or hasattr(model, "cv")
    return has_fit_parameter(model, "sample_weight") and not passes_them


def _hands_on(model: Any) -> bool:
    """Whether `model.fit` passes keywords to members, for the rows that each is given."""
    takes_any = inspect.getfullargspec(inspect.unwrap(model.fit)).varkw
    return bool(takes_any and members(model)) and not _resamples(model)


def _resamples(model: Any) -> bool:
    steps = model.steps[:-1] if isinstance(model, Pipeline) else []
    return any(hasattr(step, "fit_resample") or _resamples(step) for _, step in steps)


def _uses_groups(model: Any) -> bool:
    if isinstance(model, FrozenEstimator):
        return False
    inside = [step for _, step in model.steps] if isinstance(model, Pipeline) else None
    return (
        has_fit_parameter(model, "groups")
        or hasattr(model, "cv")
        or any(_uses_groups(part) for part in inside or members(model) if hasattr(part, "fit"))
    )


def _uses_times(model: Any) -> bool:
    if isinstance(model, TableEstimator) and hasattr(model, "time"):
        return True
    return hasattr(model, "get_params") and any(map(_uses_times, members(model)))


def _group_folds(model: Any, X: Any, y: Any, groups: Any) -> Any:
    """The model's `cv`, with whole groups in each fold. A splitter is followed as it is."""
    cv: Any = _DEFAULT_FOLDS if model.cv is None else model.cv
    if hasattr(cv, "get_n_splits"):
        return list(cv.split(X, y, groups))
    units = encode_groups(groups, len(y))
    if not isinstance(cv, Integral) or not units.any():
        return model.cv
    strata = encode_classes(y, None)[1] if is_classifier(model) else np.zeros_like(units)
    folds = min(int(cv), units.max() + 1)
    return list(deal_folds(units, strata, folds, np.random.RandomState(0)))


def _relayed_members(model: Any) -> dict[str, Any]:
    """The parameters of `model` that hold members, with a relay for each."""
    settings = model.get_params(deep=False) | default_members(model)

    def relayed(value: Any) -> Any:
        return _Relay(value) if is_predictor(value) else value

    # A search sets the models of its grid inside its estimator, which has a relay already.
    plain = (name for name in settings if name not in ("param_grid", "param_distributions"))
    changed = {name: _each(settings[name], relayed) for name in plain}
    return {name: value for name, value in changed.items() if value is not settings[name]}


def _asking_for_weights(scoring: Any) -> Any:
    """A search's `scoring`, such that the weights count in choosing its best model too."""
    from sklearn.metrics import get_scorer

    if isinstance(scoring, list | tuple | set | dict):
        named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
        return {name: _asking_for_weights(one) for name, one in named.items()}
    scorer: Any = clone(get_scorer(scoring), safe=False)
    if "sample_weight" not in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters:
        warnings.warn(f"The scoring {scoring!r} takes no sample_weight.", stacklevel=2)
        return scorer
    if not hasattr(scorer, "set_score_request"):
        asking: Any = functools.partial(scorer)  # The caller's function is left as it is.
        asking.get_metadata_routing = functools.partial(_request, score=["sample_weight"])
        return asking
    with config_context(enable_metadata_routing=True):
        return scorer.set_score_request(sample_weight=True)


class _Relay:
    """Stands in for a member while its owner is fitted, and asks for what the member can use."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def __getattr__(self, name: str) -> Any:
        if name == "_model":  # Not yet set while a pickle is being read.
            raise AttributeError(name)
        return getattr(self._model, name)

    def __repr__(self) -> str:
        return repr(self._model)

    def __sklearn_clone__(self) -> "_Relay":
        return _Relay(clone(self._model))

    def __sklearn_is_fitted__(self) -> bool:
        check_is_fitted(self._model)
        return True

    def get_metadata_routing(self) -> MetadataRequest:
        weights = ["sample_weight"] * takes_weights(self._model)
        score = inspect.signature(unwrap(self._model)[-1].score).parameters
        scores_them = "sample_weight" in score
        return _request(fit=[*weights, "groups", "times"], score=["sample_weight"] * scores_them)

    def set_params(self, **params: Any) -> Self:
        self._model.set_params(**params)
        return self

    def fit(
        self, X: Any, y: Any, sample_weight: Weights = None, groups: Any = None, times: Any = None
    ) -> Self:
        with config_context(enable_metadata_routing=False):
            weights = None if _declines(self._model) else sample_weight
            _fit(self._model, X, y, weights, groups, times)
        return self

    def score(self, X: Any, y: Any, **params: Any) -> float:
        with config_context(enable_metadata_routing=False):
            return _score(self._model, X, y, params)


def _score(model: Any, X: Any, y: Any, params: dict[str, Any]) -> float:
    """`model.score`, which in a search takes no weights without routing."""
    if isinstance(model, Pipeline) and not _resamples(model):
        for _, step in model.steps[:-1]:
            X = step.transform(X) if hasattr(step, "transform") else X
        return _score(model[-1], X, y, params)
    if hasattr(model, "best_estimator_"):
        scorer = model.scorer_[model.refit] if model.multimetric_ else model.scorer_
        return scorer(_Relay(model.best_estimator_), X, y, **params)
    return model.score(X, y, **params)


def _declines(model: Any) -> bool:
    """Whether the caller has said `set_fit_request(sample_weight=False)` for this member."""
    request = vars(model).get("_metadata_request")
    return request is not None and request.fit.requests.get("sample_weight") is False


def _released(value: Any) -> Any:
    """The model behind a relay. A holder of one, such as a calibrated pair, is given the model."""
    if isinstance(value, _Relay):
        return value._model
    for name, held in getattr(value, "__dict__", {}).items():
        if isinstance(held, _Relay):
            setattr(value, name, held._model)
    return value


def _request(**wanted: list[str]) -> MetadataRequest:
    request = MetadataRequest(owner="melonwood")
    for method, names in wanted.items():
        for name in names:
            getattr(request, method).add_request(param=name, alias=True)
    return request


def _each(value: Any, change: Callable[[Any], Any]) -> Any:
    """`value` with `change` applied to all that it holds; the same object if nothing changes."""
    if not isinstance(value, list | tuple | dict):
        return change(value)
    old = list(value.values() if isinstance(value, dict) else value)
    new = [_each(item, change) for item in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return value
    if isinstance(value, dict):
        return type(value)(**dict(zip(value, new, strict=True)))
    return type(value)(new)


@contextmanager
def _changed(model: Any, settings: dict[str, Any]) -> Iterator[None]:
    before = {name: getattr(model, name) for name in settings}
    vars(model).update(settings)
    try:
        yield
    finally:
        vars(model).update(before)


def _given(**keywords: Any) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if value is not None}
