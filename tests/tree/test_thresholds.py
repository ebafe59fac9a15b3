"""A threshold is the shortest decimal next to the textbook's, and parts the same training rows."""

from decimal import ROUND_CEILING, Context, Decimal

import numpy as np
import pandas as pd
import pytest

import melonwood as mw


@pytest.mark.parametrize("kind", [mw.ID3Classifier, mw.DecisionTreeClassifier])
def test_rounding_noise_is_not_part_of_a_threshold(kind):
    model = kind().fit([[23.61], [23.63]], [0, 1])
    assert [rule.premise for rule in model.to_rules()] == ["x0 <= 23.62", "x0 > 23.62"]
    assert " 23.62 " in model.to_sql()
    assert model.predict([[23.62], [np.nextafter(23.62, 24)]]).tolist() == [0, 1]


@pytest.mark.parametrize(("value", "text"), [(np.float32(0.7), "0.7"), (0.1 + 0.2, "0.301")])
def test_c45_never_cuts_below_its_value(value, text):
    model = mw.C45Classifier().fit([[float(value)], [0.9]] * 3, [0, 1] * 3)
    assert model.to_rules()[0].premise == f"x0 <= {text}"


def fewest_digits(low, high):
    return next(
        digits
        for digits in range(1, 18)
        if Context(digits, ROUND_CEILING).plus(Decimal(low)) <= Decimal(high)
    )


@pytest.mark.parametrize("kind", [mw.ID3Classifier, mw.DecisionTreeClassifier])
def test_no_shorter_decimal_is_as_near_the_middle(kind):
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(size=200) * 10.0 ** rng.integers(-8, 12, 200))
    tree = kind().fit(x[:, None], np.arange(200) % 2).nodes_
    cuts = np.sort(tree.threshold[tree.splits]).tolist()
    for below, cut, above in zip(x[:-1], cuts, x[1:], strict=True):
        low, high = (below + share * (above - below) for share in (0.49, 0.51))
        assert low <= cut <= high
        assert len(Decimal(repr(cut)).normalize().as_tuple().digits) == fewest_digits(low, high)


def test_dates_are_not_rounded_as_numbers():
    X = pd.DataFrame({"day": pd.to_datetime(["2026-01-01", "2026-01-03"])})
    assert mw.DecisionTreeClassifier().fit(X, [0, 1]).to_rules()[0].premise == "day <= 2026-01-02"
