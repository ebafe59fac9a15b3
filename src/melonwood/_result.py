"""What all result objects have in common."""

import dataclasses
import html
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


class Result:
    """Base of frozen dataclasses, declared with `repr=False`, that describe themselves in words."""

    def __str__(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def to_dict(self) -> dict[str, Any]:
        """The public fields as plain values that `json.dumps` accepts."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {f.name: plain(getattr(self, f.name)) for f in fields if not f.name.startswith("_")}


def plain(value: Any) -> Any:
    """`value` in JSON's types. Tables become lists of rows; NaN and infinities become None."""
    match value:
        case Result():
            return value.to_dict()
        case pd.DataFrame():
            table = value.reset_index() if any(value.index.names) else value
            return plain(table.to_dict("records"))
        case Mapping() | pd.Series():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case np.ndarray() | np.generic():
            return plain(value.tolist())
        case float():
            return value if math.isfinite(value) else None
        case None | int() | str():
            return value
    return None if value is pd.NA or value is pd.NaT else str(value)
