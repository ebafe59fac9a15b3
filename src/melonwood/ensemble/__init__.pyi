from .bagging import BaggingClassifier as BaggingClassifier
from .bagging import BaggingRegressor as BaggingRegressor
from .forest import RandomForestClassifier as RandomForestClassifier
from .forest import RandomForestRegressor as RandomForestRegressor
from .isolation import IsolationForest as IsolationForest
