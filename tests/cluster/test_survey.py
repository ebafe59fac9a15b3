import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from melonwood.cluster.frames import partitions
from melonwood.cluster.survey import Survey


def test_free_text_and_ranges_are_judged_from_all_partitions():
    rows = np.arange(120)
    table = pd.DataFrame(
        {
            "address": [f"{row} Mill Road" for row in rows],
            "customer": [f"name {row % 40}" for row in rows],  # Once in each partition.
            "amount": rows.astype(str),
            "y": rows % 2,
        }
    )
    lazy = dd.from_pandas(table, npartitions=3)
    with pytest.warns(UserWarning, match="'address' is left out"):
        survey = Survey.of(partitions(lazy.drop(columns="y"), lazy["y"], None, None), True, None)
    assert [column.kind for column in survey.schema.columns] == ["text", "category", "number"]
    assert survey.schema.columns[2].range == (0, 119)
