from .cart import DecisionTreeClassifier as DecisionTreeClassifier
from .cart import DecisionTreeRegressor as DecisionTreeRegressor
from .export.scikit_learn import export_graphviz as export_graphviz
from .export.scikit_learn import export_text as export_text
from .export.scikit_learn import plot_tree as plot_tree
