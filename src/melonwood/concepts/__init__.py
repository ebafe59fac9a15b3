"""Concept learning on small domains: hypothesis spaces, version spaces and no free lunch."""

from melonwood.concepts.counting import (
    count_disjunctions,
    hypothesis_space_size,
    off_training_error,
)
from melonwood.concepts.versions import ANY, NOTHING, VersionSpace, version_space

__all__ = [
    "ANY",
    "NOTHING",
    "VersionSpace",
    "count_disjunctions",
    "hypothesis_space_size",
    "off_training_error",
    "version_space",
]
