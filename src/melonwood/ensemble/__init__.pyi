from .bagging import BaggingClassifier as BaggingClassifier
from .bagging import BaggingRegressor as BaggingRegressor
from .extra_trees import ExtraTreesClassifier as ExtraTreesClassifier
from .extra_trees import ExtraTreesRegressor as ExtraTreesRegressor
from .forest import RandomForestClassifier as RandomForestClassifier
from .forest import RandomForestRegressor as RandomForestRegressor
from .isolation import IsolationForest as IsolationForest
