"""Adding members to a fitted ensemble."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from melonwood._dask import is_lazy
from melonwood._errors import InputError, warn
from melonwood._model.parameters import check_parameters
from melonwood.data.schema import Matrix
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.common.sequence import Ensemble

_START_AFRESH = "Set warm_start=False to start afresh."


class Resumable(Ensemble):
    """An ensemble whose `fit`, with `warm_start`, keeps the members that it has."""

    _earlier: Any = None  # During such a fit, the model as it was

    def __init_subclass__(cls, **options: Any) -> None:
        if "fit" in vars(cls):
            cls.fit = _resumable(vars(cls)["fit"])
        super().__init_subclass__(**options)

    def _read_table(self, X: Any, categorical_features: Any, y: Any, sample_weight: Any) -> Matrix:
        """The members that are kept fix how a table is encoded."""
        if self._earlier is None:
            return super()._read_table(X, categorical_features, y, sample_weight)
        self.schema_ = schema = self._earlier.schema_
        matrix = schema.encode(X, type(self).__name__, self.n_jobs)
        for position in np.flatnonzero(schema.level_counts).tolist():
            if (matrix[:, position] == schema.level_counts[position]).any():
                raise InputError(
                    f"Column {schema.features[position].name!r} has a category that the first fit "
                    f"did not know. Declare them all in a categorical dtype. {_START_AFRESH}"
                )
        return matrix

    def _has_earlier_rows(self) -> bool:
        """Whether the table of this fit is that of the last, row for row."""
        old, new = self._earlier.fingerprint_, self.fingerprint_
        if old is None or new is None or (old.rows, old.checksum) != (new.rows, new.checksum):
            return False
        return np.array_equal(old.marks, new.marks)

    def _require_like_earlier(self, what: str, holds: Any) -> None:
        if not holds:
            raise InputError(f"A warm start needs the same {what} as before. {_START_AFRESH}")

    def _require_earlier_targets(self) -> None:
        def labels(model: Any) -> list[Any]:
            return [np.asarray(one).tolist() for one in getattr(model, "classes_", [])]

        self._require_like_earlier("targets", self.target_names_ == self._earlier.target_names_)
        self._require_like_earlier("classes", labels(self) == labels(self._earlier))


class NothingToAdd(Exception):
    """Ends a warm start that is to leave the model as it was."""


def _resumable(fit: Callable[..., Any]) -> Callable[..., Any]:
    """Give `fit` the model's `_earlier` self. If that fit fails, nothing is lost."""

    @functools.wraps(fit)
    def resumed(model: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if model._earlier is not None:  # A subclass's fit has called its base's.
            return fit(model, X, *arguments, **options)
        model._cache, cache = {}, vars(model).get("_cache", {})
        if not (model.warm_start and model.__sklearn_is_fitted__()):
            return fit(model, X, *arguments, **options)
        earlier = model._snapshot()
        earlier._cache = cache
        try:
            _check_growth(model, len(earlier), X)
            model._earlier = earlier
            fit(model, X, *arguments, **options)
            del model._earlier
        except BaseException as stop:
            vars(model).clear()
            vars(model).update(vars(earlier))
            if not isinstance(stop, NothingToAdd):
                raise
        return model

    return resumed


def continued(earlier: Bags | None, planned: Bags) -> Bags | None:
    """`planned` with the `earlier` bags first. None if they are not drawn in the same way."""
    if earlier is None:
        return None
    recipes = ((bags.rows, bags.draws, bags.replace) for bags in (earlier, planned))
    if len(set(recipes)) > 1 or not np.array_equal(earlier.unit, planned.unit):  # type: ignore[arg-type]
        return None
    return replace(planned, seeds=np.append(earlier.seeds, planned.seeds[len(earlier.seeds) :]))


def _check_growth(model: Any, members: int, X: Any) -> None:
    check_parameters(model)
    if is_lazy(X):
        raise InputError(f"A warm start needs a table in memory, not a Dask one. {_START_AFRESH}")
    if model.n_estimators < members:
        raise InputError(
            f"n_estimators is {model.n_estimators:,}, but a warm start keeps the {members:,} "
            f"members that are fitted. Raise it. {_START_AFRESH}"
        )
    if model.n_estimators == members:
        warn(f"This warm start adds no member, since n_estimators is still {members:,}.")
