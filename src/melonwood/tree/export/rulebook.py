"""A tree as rules, of which each row meets one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._result import Result, plain
from melonwood.data.schema import Schema
from melonwood.data.sparse import SparseMatrix, column_cells
from melonwood.tree.export.conditions import Condition, printable
from melonwood.tree.export.view import View, rows_text, share_text

_UNSAID = (
    "A missing value or a new category that the wording does not mention takes one fixed branch "
    "at each split, which the SQL spells out."
)


@dataclass(frozen=True, repr=False)
class Rule(Result):
    """If a row meets all the `conditions`, the tree predicts `prediction`.

    Attributes
    ----------
    conditions : tuple of Condition
        At most one for each column.
    prediction : class label or float
        What the tree predicts for such a row.
    support : float
        The number of training rows that reach the leaf, or their weight.
    coverage : float
        `support` as a fraction of all training rows.
    confidence : float or None
        The fraction of `support` that is of the predicted class; None for a number. A rule with no
        support has its parent's.
    leaf : int
        The leaf's number, as `apply` gives it. For merged leaves, that of the node above them.
    """

    conditions: tuple[Condition, ...]
    prediction: Any
    support: float
    coverage: float
    confidence: float | None
    leaf: int

    @property
    def premise(self) -> str:
        """The conditions in words."""
        texts = [str(condition) for condition in self.conditions]
        if len(texts) > 1:
            texts = [f"({text})" if text.endswith(" or missing") else text for text in texts]
        return " AND ".join(texts) or "TRUE"

    def __str__(self) -> str:
        evidence = f"support {rows_text(self.support)}, {share_text(self.coverage)}"
        if self.confidence is not None:
            evidence += f"; confidence {share_text(self.confidence)}"
        return f"IF {self.premise} THEN {printable(self.prediction)}  ({evidence})"


@dataclass(frozen=True, repr=False)
class Rulebook(Result):
    """A sequence of `Rule`s, of which every row meets exactly one.

    Attributes
    ----------
    rules : tuple of Rule
        In the order in which `to_text` lists their leaves.
    notes : tuple of str
        How to read the figures, and where the rules or their wording can differ from the model.

    Examples
    --------
    >>> import melonwood as mw
    >>> rules = mw.DecisionTreeClassifier().fit([[1], [2], [3]], ["no", "no", "yes"]).to_rules()
    >>> [rule.premise for rule in rules]
    ['x0 <= 2.5', 'x0 > 2.5']
    >>> rules.predict([[7]]).tolist()
    ['yes']
    """

    rules: tuple[Rule, ...]
    notes: tuple[str, ...]
    _schema: Schema

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __getitem__(self, position: Any) -> Any:
        return self.rules[position]

    def __str__(self) -> str:
        return "\n".join([*map(str, self.rules), *(f"Note: {note}" for note in self.notes)])

    @property
    def table(self) -> pd.DataFrame:
        """A row for each rule."""
        names = ["prediction", "support", "coverage", "confidence", "leaf"]
        columns = {name: [getattr(rule, name) for rule in self.rules] for name in names}
        return pd.DataFrame({"rule": [rule.premise for rule in self.rules]} | columns)

    def to_dict(self) -> dict[str, Any]:
        """The rules and the notes as plain values that `json.dumps` accepts."""
        return plain({"rules": self.table, "notes": self.notes})

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict from the rules' conditions alone, as a check on them. The tree is faster.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        matrix = self._schema.encode(X)
        by_column = matrix.tocsc() if isinstance(matrix, SparseMatrix) else matrix
        met = np.zeros(len(matrix), np.intp)
        for number, rule in enumerate(self.rules):
            rows = np.arange(len(matrix))
            for condition in rule.conditions:
                rows = rows[condition.holds(column_cells(by_column, condition.position)[rows])]
            met[rows] = number
        return np.array([rule.prediction for rule in self.rules])[met]


def write_rules(view: View, merge: bool = True) -> Rulebook:
    view = view.merged(view.predictions) if merge else view
    weight = view.tree.weight.tolist()
    rules = tuple(
        Rule(
            conditions=tuple(path.values()),
            prediction=view.predictions[node],
            support=weight[node],
            coverage=weight[node] / weight[0],
            confidence=view.confidence(node),
            leaf=node,
        )
        for node, _, _, path in view.walk()
        if view.is_leaf(node)
    )
    return Rulebook(rules, (*view.remarks, *view.notes, _UNSAID), view.schema)
