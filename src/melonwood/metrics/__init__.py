"""Measures of predicted classes and of scores, and what mistakes cost.

Regression errors, log loss and the Brier score are scikit-learn's: see `sklearn.metrics`.
"""

from melonwood.metrics.confusion import Averages, Confusion
from melonwood.metrics.cost_curve import CostCurve
from melonwood.metrics.costs import Costs
from melonwood.metrics.labels import positive_class
from melonwood.metrics.ranking import Ranking

__all__ = ["Averages", "Confusion", "CostCurve", "Costs", "Ranking", "positive_class"]
