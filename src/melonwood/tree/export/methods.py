"""The exports as methods of a model. Each is written from its `View`."""

import math
from pathlib import Path
from typing import Any

from melonwood._model.parameters import TwoOrMore, Whole, check
from melonwood.data.atomic import atomic_write
from melonwood.tree.export.rulebook import Rulebook, write_rules
from melonwood.tree.export.sql import write_sql
from melonwood.tree.export.svg import MAX_LEAVES, Svg, draw
from melonwood.tree.export.text import write_text
from melonwood.tree.export.view import View


class TreeExports:
    """Gives every export to a model that defines `view`: a single tree, or a wrapper of one."""

    def view(self) -> View:
        """The tree in its table's terms, from which every export is written.

        Returns
        -------
        View
            A wrapper passes its own probabilities and decisions to its `deciding`.
        """
        raise NotImplementedError

    def to_text(self, max_depth: int | None = None, *, node_numbers: bool = False) -> str:
        """The tree as an outline, with each leaf's prediction, weight and confidence.

        Parameters
        ----------
        max_depth : int, default=None
            Sum up whatever lies deeper. None shows the whole tree.
        node_numbers : bool, default=False
            Show the numbers that `apply` and `split_scores` use.

        Returns
        -------
        str

        Examples
        --------
        >>> import melonwood as mw
        >>> tree = mw.DecisionTreeClassifier().fit([[1], [2], [3]], ["no", "no", "yes"])
        >>> print(tree.to_text())
        x0 <= 2.5: no (2 rows, 100%)
        x0 > 2.5: yes (1 row, 100%)
        """
        return write_text(self.view(), _depth_limit(max_depth), node_numbers)

    def to_rules(self, *, merge: bool = True) -> Rulebook:
        """Rules with their support and confidence. Each row meets exactly one.

        Parameters
        ----------
        merge : bool, default=True
            Give one rule for a subtree whose leaves all predict the same. Otherwise there is one
            for each leaf.

        Returns
        -------
        Rulebook

        Examples
        --------
        >>> import melonwood as mw
        >>> tree = mw.DecisionTreeClassifier().fit([[1], [2], [3]], ["no", "no", "yes"])
        >>> print(tree.to_rules()[0])
        IF x0 <= 2.5 THEN no  (support 2 rows, 67%; confidence 100%)
        """
        return write_rules(self.view(), merge)

    def to_sql(self, *, probability_of: Any = None, dialect: str | None = None) -> str:
        """An SQL `CASE` expression that gives the prediction. Equal branches are merged.

        Where ID3 or C4.5 mixes branches, at a missing or unseen value, a weighted sum follows the
        `CASE`. `melonwood.to_sql` writes a whole query, for this model or any other.

        Parameters
        ----------
        probability_of : class label, default=None
            Give this class's probability instead.
        dialect : {"sqlite", "postgres", "duckdb", "mysql", "tsql"}, default=None
            None gives one text for the first three.

        Returns
        -------
        str

        Examples
        --------
        >>> import melonwood as mw
        >>> tree = mw.DecisionTreeClassifier().fit([[1], [2], [3]], ["no", "no", "yes"])
        >>> print(tree.to_sql(dialect="tsql"))
        CASE
          WHEN CAST([x0] AS FLOAT) > 2.5 THEN N'yes'
          ELSE N'no'
        END
        """
        return write_sql(self, probability_of, dialect)

    def to_svg(
        self,
        path: str | Path | None = None,
        *,
        max_depth: int | None = None,
        max_leaves: int = MAX_LEAVES,
    ) -> Svg:
        """A picture of the tree.

        Parameters
        ----------
        path : str or Path, default=None
            Also write it to this file.
        max_depth : int, default=None
            Sum up whatever lies deeper. None draws up to 12 levels.
        max_leaves : int, default=40
            A larger tree is cut short: its heaviest splits are drawn, and the rest summed up.

        Returns
        -------
        str
            The text of an SVG file. A notebook shows it as a picture.

        Examples
        --------
        >>> import melonwood as mw
        >>> tree = mw.DecisionTreeClassifier().fit([[1], [2], [3]], ["no", "no", "yes"])
        >>> tree.to_svg().startswith("<svg")
        True
        """
        check("max_leaves", max_leaves, TwoOrMore)
        picture = draw(self.view(), _depth_limit(max_depth), max_leaves)
        if path is not None:
            with atomic_write(path) as file:
                file.write(picture.encode())
        return picture


def _depth_limit(max_depth: int | None) -> float:
    check("max_depth", max_depth, Whole | None)
    return math.inf if max_depth is None else max_depth
