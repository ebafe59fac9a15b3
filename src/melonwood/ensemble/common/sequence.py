"""An ensemble as the sequence of its members."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Self

from melonwood._model.estimator import TableEstimator


class MemberViews(Sequence[Any]):
    """Members that are made from packed trees, each when it is first asked for."""

    def __init__(self, count: int, make: Callable[[int], Any]) -> None:
        self._make, self._made = make, [None] * count

    def __len__(self) -> int:
        return len(self._made)

    def __getitem__(self, place: Any) -> Any:
        chosen = range(len(self))[place]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        if self._made[chosen] is None:
            self._made[chosen] = self._make(chosen)
        return self._made[chosen]

    def __repr__(self) -> str:
        return f"<{len(self):,} trees>"


class Ensemble(TableEstimator):
    """A model whose `len`, indexing and iteration are those of its `estimators_`."""

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, place: Any) -> Any:
        return self.estimators_[place]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        """Always true, or `model or default` would ask an unfitted model for its length."""
        return True

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out what can be made again."""
        return super().__getstate__() | {"_cache": {}}

    def _views(self, make: Callable[[Self, int], Any]) -> MemberViews:
        """`make(self, number)` for each of `trees_`."""
        self._require_fitted()
        cache = self.__dict__.setdefault("_cache", {})
        if cache.get("viewed") is not self.trees_:
            # A copy, so that a later fit leaves the views as they are.
            model = self._snapshot()
            model._cache = {}
            views = MemberViews(len(self.trees_), partial(make, model))
            cache.update(viewed=self.trees_, views=views)
        return cache["views"]

    def _snapshot(self) -> Self:
        """A shallow copy with the caches, which `copy.copy` would leave out."""
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin
