from . import limits as limits
from . import metrics as metrics
from . import plot as plot
from . import splits as splits
from . import stats as stats
from .data.reading import read_table as read_table
from .ensemble.forest import RandomForestClassifier as RandomForestClassifier
from .ensemble.forest import RandomForestRegressor as RandomForestRegressor
from .ensemble.isolation import IsolationForest as IsolationForest
from .evaluation.bias_variance import BiasVariance as BiasVariance
from .evaluation.bias_variance import bias_variance as bias_variance
from .evaluation.compare import compare as compare
from .evaluation.compare import evaluate as evaluate
from .evaluation.comparison import Comparison as Comparison
from .evaluation.cost_sensitive import CostSensitive as CostSensitive
from .imbalance.rebalanced import Rebalanced as Rebalanced
from .imbalance.samplers import RandomOverSampler as RandomOverSampler
from .imbalance.samplers import RandomUnderSampler as RandomUnderSampler
from .imbalance.smote import SMOTE as SMOTE
from .metrics.costs import Costs as Costs
from .storage import load as load
from .storage import save as save

__version__: str
from . import datasets as datasets
from . import info as info
from .rating import weighted_rating as weighted_rating
