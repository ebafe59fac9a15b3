"""All that a forest can tell about itself, with whatever rows there are."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from melonwood._errors import InputError
from melonwood._result import Result, plain
from melonwood._wording import counted, decimals_for, figure, listed
from melonwood.insight.curve import oob_curve
from melonwood.insight.dependence import partial_dependence
from melonwood.insight.importance import importance
from melonwood.insight.inspected import InspectedModel, encode_truth
from melonwood.insight.mapping import proximity_map
from melonwood.insight.suspects import suspect_labels
from melonwood.metrics.labels import choose_positive

_DEPENDENCES = 6
_SUSPECTS = 10
_MOST_MAPPED_CLASSES = 8
_TRIAL_ROWS = 2_000

Cells = tuple[list[str], list[list[str]]]


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """A forest's importances and, as far as the rows allow, the rest. None: they did not."""

    description: str
    classes: list[Any] | None
    positive: Any  # The class whose probability is followed, if there are two
    oob_score: float | None
    importance: pd.DataFrame
    notes: list[str]
    beats_chance: bool | None = None  # Out of bag. None: the forest does not know.
    partial_dependence: dict[str, pd.DataFrame] = field(default_factory=dict)
    oob_curve: pd.DataFrame | None = None
    suspect_labels: pd.DataFrame | None = None  # Indexed by the data row, from 1
    proximity_map: pd.DataFrame | None = None

    @property
    def leading(self) -> list[str]:
        """Up to three columns that clearly matter."""
        table = self.importance
        # If the forest learnt nothing that shows out of bag, some column still passes two errors.
        doubted = self.beats_chance is False
        least = (4 * table["stderr"]).fillna(np.inf) if doubted else 2 * table["stderr"].fillna(0)
        return table.index[table["importance"] > least][:3].tolist()

    @property
    def caution(self) -> str | None:
        """That the importances are no finding, if so, as a sentence."""
        if self.leading:
            return None
        why = (
            "out of bag, the forest's predictions do not clearly follow the target"
            if self.beats_chance is False
            else "no column's importance is clearly above zero"
        )
        return f"Nothing stands out from chance: {why}. Read nothing into the order of the columns."

    @property
    def measure(self) -> str:
        """What the importances are, as a sentence."""
        about = self.importance.attrs
        if about["method"] != "permutation":
            return f"Importance is the column's {about['measure']}."
        rows = about["rows"].replace("_", "-")
        return f"Importance is the {about['measure']} on {rows} rows when the column is shuffled."

    @property
    def convergence(self) -> str | None:
        """What the last half of the trees added, as a sentence."""
        if self.oob_curve is None or len(self.oob_curve) < 2:
            return None
        errors, name = self.oob_curve["error"], self.oob_curve.attrs["measures"]["error"]
        half = errors.index[errors.index <= errors.index[-1] / 2][-1]
        early, final = (
            figure(e, decimals_for(errors.iloc[-1], 3)) for e in errors.loc[half:].iloc[[0, -1]]
        )
        return (
            f"The out-of-bag {name} is {early} with {counted(half, 'tree')}, "
            f"and {final} with all {errors.index[-1]:,}."
        )

    def importance_cells(self) -> Cells:
        """The importances as a header and rows of text."""
        table = self.importance.dropna(axis=1, how="all")
        return _cells(table, decimals_for(table["importance"].abs().max(), 4))

    def suspect_cells(self) -> Cells:
        """The suspect labels as a header and rows of text. There may be no rows."""
        table = self.suspect_labels
        if table is None or table.empty:
            return [], []
        return _cells(table, 2 if self.classes else decimals_for(table["label"].abs().max(), 4))

    def to_dict(self) -> dict[str, Any]:
        fields = super().to_dict()
        del fields["proximity_map"]  # A line for each row, and only there to be drawn.
        fields["partial_dependence"] = {
            name: {"values": plain(table.index.tolist()), "means": plain(table.to_dict("list"))}
            for name, table in self.partial_dependence.items()
        }
        return self.importance.attrs | fields | {"caution": self.caution}

    def __str__(self) -> str:
        parts = self.description, self.caution, self.measure, str(self.importance)
        return "\n".join(filter(None, parts))


def explain_forest(
    model: Any,
    X: pd.DataFrame | None = None,
    y: pd.Series | None = None,
    weights: pd.Series | None = None,
    seed: int = 0,
    with_map: bool = False,
) -> Explanation:
    """Explain `model` on the rows `X`, whose index holds their positions in a file."""
    subject, notes = InspectedModel.of(model), []
    classes = None if subject.classes is None else subject.classes.tolist()
    found: dict[str, Any] = {"beats_chance": subject.forest.beats_chance_}
    if X is None:
        notes.append(
            "With the training file, or one of held-out rows, there would also be importances with "
            "standard errors, partial dependence and suspect labels; with the training file, the "
            "out-of-bag curve too."
        )
    elif y is not None:
        matrix = subject.encode(X)
        encode_truth(y, subject.classes, len(X))  # A wrong target is an error, whatever the rows.
        try:
            out_of_bag = subject.is_out_of_bag(matrix)
        except InputError as refusal:
            notes.append(f"Nothing was scored on the file's rows. {refusal}")
        else:
            found["importance"] = importance(model, X, y, sample_weight=weights, random_state=seed)
            suspects = suspect_labels(model, X, y).head(_SUSPECTS)
            found["suspect_labels"] = suspects.set_axis(X.index[suspects.index].rename("row") + 1)
            if out_of_bag:
                found["oob_curve"] = oob_curve(model, X, y, weights)
            else:
                notes.append(
                    "These are not the training rows, so they were taken as held out, and there is "
                    "no out-of-bag curve."
                )
    if "importance" not in found:
        found["importance"] = _stored_importance(model, subject, notes)
    if X is not None:
        found["partial_dependence"] = _dependences(model, X, found["importance"])
        if with_map and len(X) > 2 and len(classes or ()) <= _MOST_MAPPED_CLASSES:
            found["proximity_map"] = proximity_map(model, X, y)
    # Resampled rows say nothing of real ones, and a cost rule does not predict the likeliest class.
    score = getattr(model, "oob_score_", None)
    return Explanation(
        _describe(subject, score), classes, _positive(subject), score, notes=notes, **found
    )


def guess_target(model: Any, table: pd.DataFrame, candidates: Sequence[str]) -> str | None:
    """The candidate column that the model predicts best, if any could be its target."""
    subject = InspectedModel.of(model)
    sample = table.sample(min(len(table), _TRIAL_ROWS), random_state=0)
    predictions, errors = subject.forest._predict_average(sample), {}
    for name in candidates:
        known = sample[name].notna().to_numpy()
        cells, said = sample[name][known], predictions[known]
        if subject.classes is not None and known.any():
            with contextlib.suppress(InputError):  # It holds other values than the classes.
                truth = encode_truth(cells, subject.classes, len(cells))
                errors[name] = 1 - said[np.arange(len(truth)), truth].mean()
        elif cells.dtype.kind in "iufb" and cells.nunique() > 1:
            numbers = cells.to_numpy(float)
            # Any number could be the target, so only one that the forest predicts is taken for it.
            if (error := np.mean((numbers - said) ** 2) / numbers.var()) < 1:
                errors[name] = error
    return min(errors, key=errors.__getitem__, default=None)


def _stored_importance(model: Any, subject: InspectedModel, notes: list[str]) -> pd.DataFrame:
    if subject.calibrations:
        notes.append("The importances were measured on the resampled rows.")
    if subject.forest.out_of_bag_ is not None:
        return importance(model, method="gain")
    notes.append(
        "The forest has no out-of-bag results, so these importances favour columns with many "
        "values, even pure noise."
    )
    return importance(model, method="impurity")


def _dependences(model: Any, X: pd.DataFrame, importances: pd.DataFrame) -> dict[str, pd.DataFrame]:
    leading = importances.index[importances["importance"] > 0][:_DEPENDENCES]
    tables = {name: partial_dependence(model, X, name) for name in leading}
    return {name: table for name, table in tables.items() if len(table) > 1}


def _positive(subject: InspectedModel) -> Any:
    if subject.classes is None or len(subject.classes) != 2:
        return None
    stated = subject.costs.positive if subject.costs else None
    shares = subject.forest.class_prior_
    for calibration in subject.calibrations:
        shares = calibration.apply(shares[None])[0]
    return choose_positive(subject.classes.tolist(), stated, shares)


def _describe(subject: InspectedModel, score: float | None) -> str:
    forest, classes = subject.forest, subject.classes
    aim = "a number" if classes is None else listed(map(repr, classes.tolist()), "or")
    words = [
        f"A forest of {counted(len(forest.trees_), 'tree')} that predicts {aim} from "
        f"{counted(forest.n_features_in_, 'column')}."
    ]
    if subject.calibrations:
        words.append("It was trained on resampled rows.")
    if subject.costs is not None:
        words.append("It decides by the least expected cost.")
    if score is not None and np.isfinite(score):
        name = "score" if callable(forest.oob_score) else "R²" if classes is None else "accuracy"
        words.append(f"Its out-of-bag {name} is {score:.3f}.")
    return " ".join(words)


def _cells(table: pd.DataFrame, decimals: int) -> Cells:
    rows = table.reset_index().astype(object).to_numpy().tolist()
    header = [str(name).replace("_", " ") for name in [table.index.name, *table.columns]]
    return header, [
        [figure(c, decimals) if type(c) is float else str(c) for c in row] for row in rows
    ]
