"""The result of `explain`, and how it is put in words and tables."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from melonwood._result import Result, plain
from melonwood._wording import counted, decimals_for, figure
from melonwood.insight.contributions import Contributions

_MOST_PRINTED = 30
_MOST_COEFFICIENTS = 100

TextTable = tuple[list[str], list[list[str]]]  # A header and rows


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """What a model has learnt, from `explain`. Print it, or use `to_dict` or `to_html`.

    A part that the model or the rows do not allow is None, or empty.

    Attributes
    ----------
    model : classifier or regressor
        The model that is explained.
    description : str
        That model in words.
    classes : list or None
    positive : class label or None
        Of two classes, the one whose probability the report follows.
    oob_score : float or None
    beats_chance : bool or None
        Whether the predictions clearly follow the target: a forest's out of bag, and any other
        model's on the held-out rows.
    importance : DataFrame
        As from `importance`: by shuffling if the rows allow, or else what the model stores.
    notes : list of str
        What was left out, and why.
    partial_dependence : dict of DataFrame
        For up to six of the most important columns.
    oob_curve : DataFrame or None
        For a forest or bagging, given its training rows.
    suspect_labels, proximity_map : DataFrame or None
        For a forest, as from the functions of those names. Ten suspects at most.
    contributions : Contributions or None
        For a sample of the rows. Of many classes, they explain the one with the highest base.
    rules : DataFrame or None
        A single tree's. Given rows, also how many meet each, and its `correct` share or `mse`.
    coefficients : DataFrame or None
        A linear model's, as from its method of that name.

    Examples
    --------
    >>> import melonwood as mw
    >>> model = mw.DecisionTreeRegressor().fit([[0], [1], [2], [3]], [0, 0, 10, 10])
    >>> mw.explain(model, [[0], [2], [9]]).rules["rows"].tolist()
    [1.0, 2.0]
    """

    model: Any
    description: str
    classes: list[Any] | None
    oob_score: float | None
    beats_chance: bool | None
    importance: pd.DataFrame
    notes: list[str]
    positive: Any = None
    partial_dependence: dict[str, pd.DataFrame] = field(default_factory=dict)
    oob_curve: pd.DataFrame | None = None
    suspect_labels: pd.DataFrame | None = None
    proximity_map: pd.DataFrame | None = None
    rules: pd.DataFrame | None = None
    coefficients: pd.DataFrame | None = None
    contributions: Contributions | None = None

    @property
    def is_validated(self) -> bool:
        """Whether the importances were measured on rows that the trees had not seen."""
        return self.importance.attrs["method"] in ("permutation", "gain")

    @property
    def leading(self) -> list[str]:
        """Up to three columns that clearly matter."""
        values, stderr = self.importance["importance"], self.importance["stderr"]
        if self.importance.attrs["method"] == "gain":
            least = np.inf if self.beats_chance is False else 0
        else:  # Among many columns of noise, some pass two standard errors. None passes NaN.
            least = (2 if self.beats_chance else 4) * stderr
        return values.index[values > least][:3].tolist()

    @property
    def caution(self) -> str | None:
        """That the importances are no finding, if so, as a sentence."""
        if self.leading:
            return None
        if not self.is_validated:
            return (
                "Which columns matter has not been tested, since even pure noise seems to matter "
                "on training rows. To test it, pass held-out rows with their target."
            )
        why = (
            "the predictions for unseen rows do not clearly follow the target"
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

    def importance_cells(self) -> TextTable:
        """The importances as a header and rows of text."""
        table = self.importance.dropna(axis=1, how="all")
        return _cells(table, decimals_for(table["importance"].abs().max(), 4))

    def suspect_cells(self) -> TextTable:
        """The suspect labels as a header and rows of text. There may be no rows."""
        table = self.suspect_labels
        if table is None or table.empty:
            return [], []
        return _cells(table, 2 if self.classes else decimals_for(table["label"].abs().max(), 4))

    def coefficient_cells(self) -> tuple[str, TextTable] | None:
        """What a linear model's coefficients are, as a sentence, and the first of them as text."""
        if (table := self.coefficients) is None:
            return None
        score = "the prediction" if self.classes is None else "each class's score"
        if self.classes and len(self.classes) == 2:
            score = f"the log-odds of {self.classes[1]!r}"
        words = f"A coefficient is what a term adds to {score}, other columns being equal."
        if len(table) > _MOST_COEFFICIENTS:
            words += f" These are the first {_MOST_COEFFICIENTS} of {len(table):,}."
        text = table.head(_MOST_COEFFICIENTS).map("{:.4g}".format).rename(columns=str)
        rows = [[*term, *cells] for term, *cells in text.itertuples()]
        return words, (["column", "term", *text.columns], rows)

    def paragraphs(self) -> Iterator[str | TextTable]:
        """The text, as sentences and tables."""
        yield " ".join(filter(None, [self.description, self.convergence]))
        if self.rules is not None:
            table = self.rules.set_index("leaf")
            for name in table.columns.intersection(["support", "rows"]):
                table[name] = table[name].map("{:,.2f}".format).str.removesuffix(".00")
            yield _cells(table, 4)
        yield from self.coefficient_cells() or ()
        if self.caution:
            yield self.caution
        if self.importance["importance"].notna().any():
            header, rows = self.importance_cells()
            yield from (self.measure, (header, rows[:_MOST_PRINTED]))
            if rows[_MOST_PRINTED:]:
                yield f"... and {len(rows) - _MOST_PRINTED:,} more columns."
        if (suspects := self.suspect_cells())[1]:
            yield "Labels worth checking, as they differ most from those of similar rows:"
            yield suspects

    def to_html(self, path: str | PathLike[str], title: str = "Explanation") -> None:
        """Write a report: one page that opens offline.

        Parameters
        ----------
        path : str or Path
        title : str, default="Explanation"
        """
        from melonwood.report.explanation import explanation_page

        explanation_page(self, title).write(path)

    def to_dict(self) -> dict[str, Any]:
        """All but the model, the map and the contributions, as values that `json.dumps` accepts."""
        left_out = "model", "proximity_map", "contributions"
        fields = {k: v for k, v in vars(self).items() if k not in left_out}
        fields["partial_dependence"] = {
            name: {"values": table.index.tolist(), "means": table.to_dict("list")}
            for name, table in self.partial_dependence.items()
        }
        return plain(self.importance.attrs | fields | {"caution": self.caution})

    def __str__(self) -> str:
        parts = [*self.paragraphs(), *self.notes]
        return "\n\n".join(part if isinstance(part, str) else _aligned(*part) for part in parts)


def _cells(table: pd.DataFrame, decimals: int) -> TextTable:
    rows = (
        table.reset_index()
        .astype(object)
        .pipe(lambda t: t.where(t.notna(), ""))
        .to_numpy()
        .tolist()
    )
    header = [str(name).replace("_", " ") for name in [table.index.name, *table.columns]]
    return header, [
        [figure(c, decimals) if type(c) is float else str(c) for c in row] for row in rows
    ]


def _aligned(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in [header, *rows])
