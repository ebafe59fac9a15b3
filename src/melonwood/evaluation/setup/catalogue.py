"""The one table of model names, and reading a name such as `smote+forest:n_estimators=500`."""

import ast
import re
from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Any

from melonwood._errors import InputError
from melonwood.data.names import fold, locate
from melonwood.evaluation.setup.models import task_type
from melonwood.evaluation.setup.target import check_task, read_target
from melonwood.imbalance.rebalanced import Rebalanced

# The module, the classifier and the regressor. Only what is asked for is imported.
MODELS = {
    "baseline": ("melonwood.evaluation.baseline", "BaselineClassifier", "BaselineRegressor"),
    "id3": ("melonwood", "ID3Classifier", None),
    "c45": ("melonwood", "C45Classifier", None),
    "cart": ("melonwood", "DecisionTreeClassifier", "DecisionTreeRegressor"),
    "forest": ("melonwood", "RandomForestClassifier", "RandomForestRegressor"),
    "extra_trees": ("melonwood", "ExtraTreesClassifier", "ExtraTreesRegressor"),
    "bagging": ("melonwood", "BaggingClassifier", "BaggingRegressor"),
    "linear": ("melonwood", "LinearClassifier", "LinearRegressor"),
    "boosting": ("melonwood", "GradientBoostingClassifier", "GradientBoostingRegressor"),
}
SAMPLERS = {"under": "RandomUnderSampler", "over": "RandomOverSampler", "smote": "SMOTE"}

_PRESETS: dict[str, Any] = {"cart": {"ccp_alpha": "cv"}, "extra_trees": {"bootstrap": True}}
_WORDS = {"none": None, "true": True, "false": False}
# A comma or a colon, unless it is inside the brackets of a value such as {"bad": 5, "good": 1}.
_SEPARATOR = re.compile(r"[,:](?![^\[{(]*[\]})])")


def make_model(name: str, task: str = "classification") -> Any:
    """Make the estimator that the command knows by this name.

    Parameters
    ----------
    name : str
        "baseline", "id3", "c45", "cart" (pruned by cross-validation), "forest", "extra_trees" (with
        a bootstrap), "bagging", "linear" or "boosting". "under+", "over+" or "smote+" may go before
        it, and settings after it, each behind a colon. A setting goes to the innermost estimator
        that has it.
    task : {"classification", "regression"}, default="classification"
        What the target is. `infer_task` tells it from the target's values.

    Returns
    -------
    estimator
        Not yet fitted.

    Examples
    --------
    >>> import melonwood as mw
    >>> mw.make_model("forest:n_estimators=500", "regression")
    RandomForestRegressor(n_estimators=500)
    """
    check_task(task)
    name, *others = model_names([name])
    if others:
        raise InputError("Name one model. To choose among several, use compare.")
    head, *settings = _SEPARATOR.split(name)
    sampler, _, kind = head.rpartition("+")
    module, classifier, regressor = MODELS[kind]
    if task == "regression" and (sampler or not regressor):
        raise InputError(
            f"{name} is for classes, but the target is a quantity. Choose another model, "
            "such as cart or forest, or pass --task classification."
        )
    make = resolve_name(f"{module}:{regressor if task == 'regression' else classifier}")
    model = make(**_PRESETS.get(kind, {}))
    if sampler:
        model = Rebalanced(model, resolve_name(f"melonwood:{SAMPLERS[sampler]}")())
    paths = sorted(model.get_params(), key=lambda path: path.count("__"))
    innermost = {path.rpartition("__")[2]: path for path in paths}
    for setting, _, text in (setting.partition("=") for setting in settings):
        path = innermost[_known(setting, innermost, f"setting of {kind} named")]
        model.set_params(**{path: _value(text)})
    return model


def model_names(typed: Iterable[str]) -> list[str]:
    """Each model in lists such as "C4.5, forest:max_depth=5", in its standard spelling."""
    names: list[str] = []
    for piece in (piece.strip() for text in typed for piece in _SEPARATOR.split(text)):
        setting, is_setting, value = (part.strip() for part in piece.partition("="))
        if is_setting and names and setting and value:
            names[-1] += f":{setting}={value}"
        elif is_setting:
            raise InputError(
                f"Write a setting after its model, as in forest:max_depth=5: {piece!r}."
            )
        elif piece:
            sampler, _, kind = fold(piece).replace("c4.5", "c45").rpartition("+")
            prefix = f"{_known(sampler, SAMPLERS, 'sampler')}+" if sampler else ""
            names.append(prefix + _known(kind, MODELS, "model"))
    if not names:
        raise InputError(f"No model is named. There are: {', '.join(MODELS)}.")
    return list(dict.fromkeys(names))


def default_models(task: str, monotone: bool = False) -> list[str]:
    """What `compare` tries unless told: two models that can be read, and two that often win."""
    return ["cart" if task == "regression" or monotone else "c45", "linear", "forest", "boosting"]


def with_estimators(
    models: dict[str, Any], y: Any, task: str | None, for_classes: bool, monotone: bool = False
) -> tuple[dict[str, Any], Any, list[str]]:
    """`models` with each name made an estimator, `y` as they take it, and a note on any guess.

    Without any, they are the `default_models`.
    """
    # The baseline is always shown, and is not among the pairs.
    models = {
        name: one for name, one in models.items() if name != "baseline" or one != name
    } or models
    notes = []
    if estimators := [one for one in models.values() if not isinstance(one, str)]:
        if task not in (None, theirs := task_type(estimators)):
            raise InputError(f"task is {task!r}, but the estimators are for {theirs}.")
        task = theirs
    elif task is None:
        y, task, decision = read_target(y, "classification" if for_classes else None)
        notes = [decision] if y.dtype.kind in "iuf" and not for_classes else []
    models = models or {name: name for name in default_models(task, monotone)}
    made = {name: make_model(one, task) for name, one in models.items() if isinstance(one, str)}
    return models | made, y, notes


def _known(name: str, table: dict[str, Any], what: str) -> str:
    return list(table)[locate([name], list(table), what)[0]]


def _value(text: str) -> Any:
    """A number, a list or a dict as Python writes it; otherwise the text itself."""
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text
