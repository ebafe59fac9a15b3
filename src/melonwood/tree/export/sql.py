"""A single tree's answer as one SQL expression."""

import textwrap
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from melonwood._errors import InputError, check_choice
from melonwood._model.links import Probabilities
from melonwood.data.calendar import Part
from melonwood.data.columns import Column
from melonwood.data.names import locate
from melonwood.tree.export.cases import Cases
from melonwood.tree.export.dialects import DIALECTS, Dialect
from melonwood.tree.export.formula import Formula
from melonwood.tree.export.outcome import Decision, linked
from melonwood.tree.export.predicates import Predicates
from melonwood.tree.export.steps import Steps

_NOTES = {
    "date": "Dates must be timestamps in UTC without a zone, or text such as 2026-04-03 14:05:00.",
    "time": "Times of day must be times, or text such as 09:05.",
}
_PARTS_NOTE = "Monday is 1, the last day of any month is 31, and 24 December is 1224."
_ZONE_NOTE = "Local time follows the zone's offsets up to ten years either side of training."
_UNITS_NOTE = (
    "A number with a unit may be stored as it was written, or bare: "
    "0.135 for 13.5%, and a duration as seconds."
)
_PORTABLE_NOTE = (
    "For SQLite, DuckDB and PostgreSQL; ask for the dialect of MySQL or SQL Server. "
    "1e0 * x compares x as a double, and -ABS(x) > 0 finds NaN."
)
_FEW_CLASSES = 4  # Up to this many, each pair of classes gets a sum of its own.
_MIXING = "/* Where that is NULL, a value is missing or unseen, and the model mixes branches. */"


def write_sql(model: Any, probability_of: Any, dialect: str | None = None) -> str:
    check_choice("dialect", dialect, DIALECTS)
    view, speech, position = model.view(), DIALECTS[dialect], None
    if probability_of is not None:
        if view.classes is None:
            raise InputError("probability_of needs a classifier, but this tree predicts a number.")
        (position,) = locate([probability_of], view.classes.tolist(), "class")
    results = view.predictions if position is None else view.tree.value[:, position].tolist()

    @cache
    def predicates(feature: int) -> Predicates:
        return Predicates.on(view.schema, feature, speech)

    cases = Cases(
        view, lambda condition: predicates(condition.position).of(condition), speech.double
    )
    if view.tree.mixes:
        text = _Mixing(model, cases, speech, position).answer(results)
    else:
        text = cases.answer(results, results, speech.literal, str)
    tree, remarks = view.tree, [_PORTABLE_NOTE] * (dialect is None) + list(view.remarks)
    used = np.unique(tree.column[view.merged(results).splits]).tolist()
    features = [view.schema.features[feature] for feature in used]
    remarks += [_PARTS_NOTE] * any(isinstance(feature, Part) for feature in features)
    lines = comment(features, remarks) if used else []
    return "\n".join([*lines, text])


@dataclass(frozen=True)
class _Mixing:
    """The answers of a tree that mixes branches: its link and its decision, applied to a mix."""

    model: Any
    cases: Cases
    dialect: Dialect
    position: int | None  # Of the class whose probability is wanted; None for the prediction.

    def answer(self, results: list[Any]) -> str:
        (tree,), link, decision = self.model.as_trees(), self.model.link, Decision.of(self.model)
        blended = link.apply(tree.means_of_leaves(tree.value))
        if self.position is None:
            at_splits = [decision.labels[winner] for winner in decision.winners(blended)]
        else:
            at_splits = blended[:, self.position].tolist()
        is_linear = isinstance(link, Probabilities)

        def mixed() -> str:
            is_short = self.position is not None or len(decision.classes) <= _FEW_CLASSES
            write = self._linear if is_linear and is_short else self._in_steps
            return f"{_MIXING}\n{write(tree.value, decision)}"

        # Leaves that agree also agree with any mix of them, unless several classes are calibrated.
        merge = is_linear or len(decision.classes) <= 2
        return self.cases.answer(results, at_splits, self.dialect.literal, mixed, merge)

    def _linear(self, values: Any, decision: Decision) -> str:
        """A class wins if it beats each later one, and its lead is the mix of the leaves' leads."""
        if self.position is not None:
            return self.cases.mix(values[:, self.position])
        merits, order, lines = decision.merits(list(values.T)), decision.order, ["CASE"]
        least = self.dialect.double(0 - decision.tie)
        for place, k in enumerate(order[:-1]):
            leads = (self.cases.mix(merits[k] - merits[later]) for later in order[place + 1 :])
            test = "\nAND ".join(f"{lead} >= {least}" for lead in leads)
            lines.append(f"WHEN {test} THEN {self.dialect.literal(decision.labels[k])}")
        return "\n".join([*lines, f"ELSE {self.dialect.literal(decision.labels[order[-1]])} END"])

    def _in_steps(self, values: Any, decision: Decision) -> str:
        """Subqueries, so that each class's mix is written once however often it is read."""

        def spell(formula: Formula, _: list[str]) -> str:
            if formula.op == "class":
                return self.dialect.literal(decision.labels[formula.data])
            return self.cases.mix(values[:, formula.data])

        chances = linked(self.model.link, [Formula("trees", (), k) for k in range(values.shape[1])])
        wanted = decision.formula(chances) if self.position is None else chances[self.position]
        steps = Steps([wanted], self.dialect, spell)
        source = ""
        for number, columns in enumerate(steps.lists, 1):
            select = f"SELECT {', '.join(columns)}{source}{self.dialect.fence}"
            source = f" FROM ({select}) AS step{number}"
        return f"(SELECT {steps.results[0]}{source})"


def comment(used: list[Column], remarks: list[str]) -> list[str]:
    """What the reader must know. No user's text goes in, since it could end the comment."""
    kinds = {"date" if isinstance(column, Part) else column.kind for column in used}
    notes = remarks + [note for kind, note in _NOTES.items() if kind in kinds]
    notes += [_ZONE_NOTE] * any(bool(column.zone) for column in used)
    notes += [_UNITS_NOTE] * any(column.kind == "number" and column.unit for column in used)
    return [line for note in notes for line in textwrap.wrap(f"/* {note} */", 96)]
