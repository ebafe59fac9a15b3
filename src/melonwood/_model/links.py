"""Links, which turn a model's raw scores into its predictions or its probabilities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from melonwood._kernels.predict.leaves import complete_probabilities

Numbers = NDArray[np.float64]

_SIGNS = np.array([-1.0, 1.0])
_BLOCK_CELLS = 1 << 17


class Link:
    """A step from scores, rows by outputs, to a number or to class probabilities for each row."""

    unit = "probability"
    """What the scores measure before this step: also "target", "log-odds" or "log"."""

    def apply(self, scores: Numbers) -> Numbers:
        raise NotImplementedError

    def apply_in_place(self, scores: Numbers) -> Numbers:
        """`apply`, which may overwrite `scores`, so that many classes are not in memory twice."""
        rows, outputs = scores.shape
        if rows * outputs <= _BLOCK_CELLS or self.apply(scores[:1]).shape != (1, outputs):
            return self.apply(scores)
        for block in np.array_split(scores, rows * outputs // _BLOCK_CELLS):
            block[:] = self.apply(block)
        return scores

    @property
    def steps(self) -> "tuple[Link, ...]":
        return (self,)

    def then(self, *later: "Link") -> "Link":
        """This link, followed by others."""
        return Chain((*self.steps, *later)) if later else self


@dataclass(frozen=True, eq=False)
class Chain(Link):
    """Several links, one after another."""

    links: tuple[Link, ...]

    @property
    def unit(self) -> str:  # type: ignore[override]
        return self.links[0].unit

    @property
    def steps(self) -> tuple[Link, ...]:
        return self.links

    def apply(self, scores: Numbers) -> Numbers:
        for link in self.links:
            scores = link.apply(scores)
        return scores


@dataclass(frozen=True, eq=False)
class SideBySide(Link):
    """A link for each of several targets, whose scores, and probabilities, lie side by side."""

    links: tuple[Link, ...]
    starts: NDArray[np.int64]  # Of each target's scores, and then their end

    def apply(self, scores: Numbers) -> Numbers:
        parts = zip(self.links, self.starts[:-1], self.starts[1:], strict=True)
        return np.hstack([link.apply(scores[:, start:end].copy()) for link, start, end in parts])


class Identity(Link):
    """The one score is the prediction or, of several, each is one target's."""

    unit = "target"

    def apply(self, scores: Numbers) -> Numbers:
        return scores.ravel() if scores.shape[1] == 1 else scores


class Exp(Link):
    """The one score is the logarithm of the prediction."""

    unit = "log"

    def apply(self, scores: Numbers) -> Numbers:
        return np.exp(scores.ravel())


class Logistic(Link):
    """The one score is the log-odds of the second of two classes."""

    unit = "log-odds"

    def apply(self, scores: Numbers) -> Numbers:
        return expit(scores * _SIGNS)


class Softmax(Link):
    """Each class has a score, and its probability is in proportion to e^score."""

    unit = "log-odds"

    def apply(self, scores: Numbers) -> Numbers:
        # SciPy's softmax takes longer than scoring a row.
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds


class Probabilities(Link):
    """The scores are each class's probability already."""

    def apply(self, scores: Numbers) -> Numbers:
        return scores


@dataclass(frozen=True, eq=False)
class Completion(Link):
    """The scores are a part of the probabilities, which a forest's short leaves list.

    One score is the second of two classes. What several leave of 1 is shared out as the classes
    are in `prior`. This is linear, so it may as well be applied to each leaf.
    """

    prior: Numbers

    def apply(self, scores: Numbers) -> Numbers:
        probabilities = np.empty((len(scores), len(self.prior)))
        complete_probabilities(scores, self.prior.copy(), probabilities)
        return probabilities
