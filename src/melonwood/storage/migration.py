"""Bringing the description in an older file up to the current format."""

import re
from typing import Any

# Format 1 named things as the code of its day did. Its arrays need no change, and what it lacks,
# such as a forest's node weights and the target's name, takes its default.
_CLASSES = {"ID3Classifier": "id3_classifier", "SMOTE": "smote"}
_FIELDS = {
    "BaselineClassifier": {"shares_": "class_prior_"},
    "Column": {"gaps": "missing"},
    "RandomForestClassifier": {"class_shares_": "class_prior_"},
    "Tree": {"gap_branch": "missing_branch"},
}


def rename_nodes(value: Any) -> None:
    """Give a single tree's `tree_`, which files of either format may hold, its present name."""
    match value:
        case list():
            for item in value:
                rename_nodes(item)
        case {"estimator": {"fitted": dict(fitted)}}:
            if "tree_" in fitted:
                fitted["nodes_"] = fitted.pop("tree_")
            rename_nodes(list(fitted.values()))


def from_format_1(value: Any) -> Any:
    """A value's description in format 2."""
    if isinstance(value, list):
        return list(map(from_format_1, value))
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "cells":
        return {kind: content | {"cells": from_format_1(content["cells"])}}
    if kind not in ("record", "estimator"):
        return {kind: from_format_1(content)}
    name = content.pop("name")
    renamed = _FIELDS.get(name, {})
    parts = {
        part: {renamed.get(field, field): from_format_1(item) for field, item in fields.items()}
        for part, fields in content.items()
    }
    return {kind: {"name": _CLASSES.get(name) or re.sub(r"\B(?=[A-Z])", "_", name).lower()} | parts}
