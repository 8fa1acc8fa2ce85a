"""Models that scikit-learn fits. A class that they never saw has no column."""

from lightgbm import LGBMClassifier
from sklearn.base import ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid

# Each takes a seed, and how long to train relative to the original.
ESTIMATORS = {
    "forest": lambda seed, length: RandomForestClassifier(60 * length, random_state=seed),
    "boosted": lambda seed, length: HistGradientBoostingClassifier(
        max_iter=20 * length,
        learning_rate=0.2,
        max_leaf_nodes=8,
        max_bins=31,
        max_features=0.5,
        random_state=seed,
    ),
    "lightgbm": lambda seed, length: LGBMClassifier(
        n_estimators=30 * length, num_leaves=10, max_bin=31, random_state=seed, n_jobs=1, verbose=-1
    ),
    "logistic": lambda _, length: LogisticRegression(C=length, max_iter=500),
    "centroid": lambda *_: NearestCentroid(),
    "bayes": lambda *_: GaussianNB(var_smoothing=0.05),
}


def estimator(kind: str, seed: int, length: int = 1) -> ClassifierMixin:
    return ESTIMATORS[kind](seed, length)
