"""A comparison's pairs as people read them: the better first, and by how much."""

import pandas as pd

from melonwood.evaluation.comparison import Comparison


def ranked(result: Comparison) -> list[str]:
    """The models without the trivial rules, best first."""
    return [name for name in result.summary.index if name not in result.references]


def leads(result: Comparison) -> pd.DataFrame:
    """Each pair of models, the better as `a`, and then each model against the best trivial rule.

    `lead`, from `low` to `high`, is by how much a is better than b, whichever way the metric runs.
    """
    place = {name: position for position, name in enumerate(result.summary.index)}
    rows = []
    for table in (result.pairs, result.against_baseline):
        for a, b, gap, low, high, pvalue in table.itertuples(index=False):
            swapped = place[a] > place[b]
            if swapped == result.higher_is_better:
                gap, low, high = -gap, -high, -low
            rows.append((*((b, a) if swapped else (a, b)), gap, low, high, pvalue))
    rows.sort(key=lambda row: (row[1] in result.references, place[row[0]], place[row[1]]))
    return pd.DataFrame(rows, columns=["a", "b", "lead", "low", "high", "pvalue"])
