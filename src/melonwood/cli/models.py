"""The one table of model names, and reading a name such as `smote+forest:n_estimators=500`.

This module imports NumPy, so commands import it inside their functions.
"""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

import melonwood as mw
from melonwood._errors import InputError
from melonwood.data.names import fold, locate


@dataclass(frozen=True)
class Maker:
    """Where to find a model for each task. Only what is asked for is imported."""

    module: str
    classifier: str
    regressor: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)


CHALLENGERS = "melonwood.evaluation.challengers"  # scikit-learn's, which no model file can hold.
MODELS = {
    "baseline": Maker("melonwood.evaluation.baseline", "BaselineClassifier", "BaselineRegressor"),
    "id3": Maker("melonwood", "ID3Classifier"),
    "c45": Maker("melonwood", "C45Classifier"),
    "cart": Maker(
        "melonwood", "DecisionTreeClassifier", "DecisionTreeRegressor", {"ccp_alpha": "cv"}
    ),
    "forest": Maker("melonwood", "RandomForestClassifier", "RandomForestRegressor"),
    "bagging": Maker("melonwood", "BaggingClassifier", "BaggingRegressor"),
    "linear": Maker(CHALLENGERS, "linear_classifier", "linear_regressor"),
    "boosting": Maker(CHALLENGERS, "boosting_classifier", "boosting_regressor"),
}
SAMPLERS = {"under": "RandomUnderSampler", "over": "RandomOverSampler", "smote": "SMOTE"}
DEFAULTS = {"classification": ["c45", "forest"], "regression": ["cart", "forest"]}

_WORDS = {"none": None, "true": True, "false": False}
# A comma or a colon, unless it is inside the brackets of a value such as {"bad": 5, "good": 1}.
_SEPARATOR = re.compile(r"([,:])(?![^\[{(]*[\]})])")


@dataclass(frozen=True)
class Recipe:
    """A model as it was asked for."""

    sampler: str | None
    model: str
    settings: tuple[tuple[str, str], ...]

    @property
    def name(self) -> str:
        head = f"{self.sampler}+{self.model}" if self.sampler else self.model
        return ":".join([head, *map("=".join, self.settings)])

    def make(self, task: str) -> Any:
        maker = MODELS[self.model]
        maker_name = maker.classifier if task == "classification" else maker.regressor
        if maker_name is None or (self.sampler and task != "classification"):
            raise InputError(
                f"{self.name} is for classes, but the target is a quantity. Choose another model, "
                "such as cart or forest, or pass --task classification."
            )
        model = resolve_name(f"{maker.module}:{maker_name}")(**maker.settings)
        if self.sampler:
            model = mw.Rebalanced(model, getattr(mw, SAMPLERS[self.sampler])())
        # A setting goes by its last name, to the innermost model that has it.
        paths = sorted(model.get_params(), key=lambda path: path.count("__"))
        known = {path.rpartition("__")[2]: path for path in paths}
        for name, text in self.settings:
            (position,) = locate([name], list(known), f"setting of {self.model} named")
            model.set_params(**{list(known.values())[position]: _value(text)})
        return model


def recipes(typed: Iterable[str]) -> list[Recipe]:
    """Read lists of models. Settings follow a colon, and are parted by commas or colons."""
    found: list[Recipe] = []
    for piece in (piece.strip() for text in typed for piece in _SEPARATOR.split(text)[::2]):
        name, is_setting, value = (part.strip() for part in piece.partition("="))
        if is_setting and found and name and value:
            last = found.pop()
            found.append(Recipe(last.sampler, last.model, (*last.settings, (name, value))))
        elif is_setting:
            raise InputError(
                f"Write a setting after its model, as in forest:max_depth=5: {piece!r}."
            )
        elif piece:
            prefix, _, model = fold(piece).replace("c4.5", "c45").rpartition("+")
            sampler = _known(prefix, SAMPLERS, "sampler") if prefix else None
            found.append(Recipe(sampler, _known(model, MODELS, "model"), ()))
    if not found:
        raise InputError(f"No model is named. There are: {', '.join(MODELS)}.")
    return list(dict.fromkeys(found))


def _known(name: str, table: dict[str, Any], what: str) -> str:
    return list(table)[locate([name], list(table), what)[0]]


def _value(text: str) -> Any:
    """A number, a list or a dict as Python writes it; otherwise the text itself."""
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text
