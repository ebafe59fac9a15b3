from .bagging.estimators import BaggingClassifier as BaggingClassifier
from .bagging.estimators import BaggingRegressor as BaggingRegressor
from .forest.estimators import RandomForestClassifier as RandomForestClassifier
from .forest.estimators import RandomForestRegressor as RandomForestRegressor
from .forest.extra_trees import ExtraTreesClassifier as ExtraTreesClassifier
from .forest.extra_trees import ExtraTreesRegressor as ExtraTreesRegressor
from .isolation.estimators import IsolationForest as IsolationForest
