"""A budget: how many of the highest-scored rows can be acted on, and what those catch."""

import math
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from melonwood._errors import InputError
from melonwood._model.links import Numbers
from melonwood.metrics.undefined import undefined


@dataclass(frozen=True)
class Budget:
    """A number of rows, or else a share of however many there are."""

    size: float
    is_share: bool

    @classmethod
    def read(cls, given: Any, name: str = "--top (top=)") -> "Budget":
        """From 200, 0.05 or "5%". The integer 1 is one row, and the float 1.0 is all of them."""
        value, is_percent = given, isinstance(given, str) and given.strip().endswith("%")
        if isinstance(given, str):
            with suppress(ValueError):
                text = given.strip().removesuffix("%")
                value = float(text) / 100 if is_percent else (float if "." in text else int)(text)
        if isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf:
            if float(value) <= 1 and not isinstance(value, Integral):
                return cls(float(value), is_share=True)
            if not (is_percent or float(value) % 1):
                return cls(float(value), is_share=False)
        raise InputError(
            f"{name} takes a number of rows, such as 200, or a share of them, such as 0.05 or 5%, "
            f"not {given!r}."
        )

    def among(self, rows: float) -> float:
        """How many of so many `rows` it allows. A share may leave a fraction of a row."""
        return self.size * rows if self.is_share else self.size

    def __str__(self) -> str:
        return f"{100 * self.size:.3g}%" if self.is_share else f"{self.size:,.0f}"


class AtTop:
    """The measures of a `Ranking` under a budget. A row of weight 2 takes up two places."""

    @property
    def _sweep(self) -> tuple[Numbers, Numbers, Numbers]:
        raise NotImplementedError

    def precision_at(self, k: float | str) -> float:
        """The share of the `k` highest rows that are positive.

        Parameters
        ----------
        k : int or float
            A number of rows, or a share of them. Rows that tie at the cut count pro rata.

        Returns
        -------
        float

        Examples
        --------
        >>> import melonwood as mw
        >>> mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).precision_at(2)
        0.5
        """
        flagged = self.share_of(k) * self._total
        return self._caught(flagged) / flagged

    def recall_at(self, k: float | str) -> float:
        """The share of the positive rows that are among the `k` highest.

        Parameters
        ----------
        k : int or float
            A number of rows, or a share of them. Rows that tie at the cut count pro rata.

        Returns
        -------
        float

        Examples
        --------
        >>> import melonwood as mw
        >>> mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).recall_at(0.75)
        1.0
        """
        caught, positives = self._caught(self.share_of(k) * self._total), float(self._sweep[1][-1])
        if not positives:
            return undefined("Recall and lift are undefined: no row is positive.")
        return caught / positives

    def lift_at(self, k: float | str) -> float:
        """`precision_at(k)` over the share of all rows that are positive.

        Parameters
        ----------
        k : int or float
            A number of rows, or a share of them. Rows that tie at the cut count pro rata.

        Returns
        -------
        float

        Examples
        --------
        >>> import melonwood as mw
        >>> mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).lift_at(1)
        2.0
        """
        return self.recall_at(k) / self.share_of(k)

    def share_of(self, k: float | str) -> float:
        """The share of the rows that a budget of `k` flags.

        Parameters
        ----------
        k : int or float
            A number of rows, or a share of them.

        Returns
        -------
        float

        Examples
        --------
        >>> import melonwood as mw
        >>> mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).share_of(1)
        0.25
        """
        share = Budget.read(k, "k").among(self._total) / self._total
        if share > 1 + 1e-9:
            raise InputError(f"k is {k}, but there are only {self._total:,.10g} rows.")
        return share

    @property
    def gains(self) -> pd.DataFrame:
        """The `threshold`, share `flagged` and `recall` at each score, after flagging nothing."""
        thresholds, hits, alarms = self._sweep
        if not hits[-1]:
            raise InputError("The gains curve is undefined: no row is positive.")
        shares = {"flagged": (hits + alarms) / self._total, "recall": hits / hits[-1]}
        return pd.DataFrame({"threshold": thresholds} | shares)

    @property
    def _total(self) -> float:
        _, hits, alarms = self._sweep
        return float(hits[-1] + alarms[-1])

    def _caught(self, flagged: float) -> float:
        """The weight of positives in the top. A straight line through a tie shares it out."""
        _, hits, alarms = self._sweep
        return float(np.interp(flagged, hits + alarms, hits))
