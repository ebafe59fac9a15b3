"""The one way by which weights, groups, times and costs reach a model, however it is wrapped.

`for_target` gives a model what holds for the whole target, once. `fit_model` then fits it on any
part of the rows.
"""

from melonwood._routing.fitting import fit_model, require_weighable, takes_weights
from melonwood._routing.structure import learner_of, parts, unwrap, will_have
from melonwood._routing.target import for_target

__all__ = [
    "fit_model",
    "for_target",
    "learner_of",
    "parts",
    "require_weighable",
    "takes_weights",
    "unwrap",
    "will_have",
]
