"""A fitted model as formulas over its table's columns, which is all that a writer reads."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from melonwood._errors import InputError
from melonwood._model.several_targets import require_one_target
from melonwood._routing.structure import learner_of
from melonwood.data.columns import Column
from melonwood.data.number_columns import NumberColumns
from melonwood.data.schema import Schema
from melonwood.linear.base import Linear
from melonwood.linear.terms import LARGEST
from melonwood.tree.export.formula import Formula, call, dot
from melonwood.tree.export.outcome import Decision, linked
from melonwood.tree.structure import Tree


@dataclass(frozen=True, eq=False)
class Program:
    """What a model computes for a row."""

    schema: Schema
    trees: list[Tree]  # Empty for a linear model.
    features: list[int]  # Those that the trees read: the arguments of a `trees` formula.
    prediction: Formula
    probabilities: list[Formula]  # Empty for a regressor, which has no `decision`.
    decision: Decision | None

    @cached_property
    def inputs(self) -> dict[int, Column]:
        """The columns to be given, by position: all, but of a sparse table only those it reads."""
        columns = self.schema.columns
        if self.trees and isinstance(columns, NumberColumns):
            return {at: columns[at] for at in self.features or [0]}
        return dict(enumerate(columns))

    @classmethod
    def of(cls, model: Any) -> Self:
        learner = learner_of(model)
        is_known = isinstance(learner, Linear) or hasattr(learner, "as_trees")
        if not (is_known and (is_classifier(model) or is_regressor(model))):
            raise InputError(
                f"A {type(learner).__name__} cannot be exported. melonwood's trees, forests, "
                "bagged trees, boosting and linear models can, also in CostSensitive or Rebalanced."
            )
        check_is_fitted(model)
        require_one_target(model)
        features = [Formula("column", data=at) for at in range(len(model.schema_.sources))]
        trees, used = [], []
        if isinstance(learner, Linear):
            scores = _linear_scores(learner, features)
        else:
            ensemble = model.as_trees()
            trees = list(ensemble)
            used = np.unique(np.concatenate([t.column[t.splits] for t in trees])).tolist()
            read, count = tuple(features[at] for at in used), len(trees) if ensemble.averaged else 1
            bases = np.broadcast_to(ensemble.base, ensemble.trees.outputs).tolist()
            scores = [Formula("trees", read, k) / count + base for k, base in enumerate(bases)]
        answers = linked(model.link, scores)
        if not is_classifier(model):
            return cls(model.schema_, trees, used, answers[0], [], None)
        decision = Decision.of(model)
        return cls(model.schema_, trees, used, decision.formula(answers), answers, decision)


def _linear_scores(model: Linear, features: list[Formula]) -> list[Formula]:
    terms, slopes = model.terms_, np.atleast_2d(model.coef_).T
    shared: list[Formula] = []
    weights, own = [], []  # For each shared term, and for each category: one for each output.
    for at, feature in enumerate(features):
        offsets = model.offsets_[terms.starts[at] : terms.starts[at + 1]]
        known = (feature >= float(terms.low[at])) & (feature <= float(terms.high[at]))
        if slopes[at].any():
            number = feature
            if terms.ends is not None and np.abs(terms.ends[:, at]).min() < LARGEST:
                least, most = terms.ends[:, at].tolist()
                number = call("case", feature <= least, least, feature >= most, most, feature)
            shared.append(call("case", known, number, float(terms.mean[at])))
            weights.append(slopes[at])
        if offsets.any() and terms.levels[at]:
            indicator = call("case", known, feature, float(terms.levels[at] + 1))
            own.append([Formula("lookup", (indicator,), table) for table in offsets.T.tolist()])
        elif offsets.any():  # A number that is present has no offset.
            shared.append(call("case", known, 0.0, 1.0))
            weights.append(offsets[1])
    return [
        dot([dot(shared, [float(w[k]) for w in weights]), *(each[k] for each in own)]) + intercept
        for k, intercept in enumerate(model.intercept_.tolist())
    ]
