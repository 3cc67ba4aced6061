"""The peers' libraries behind one call each, on a single thread.

LightGBM and scikit-learn are imported late, so that XGBoost's start-up is timed without them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost

MOST_ROUNDS = 600
PATIENCE = 20


@dataclass
class LightGBM:
    booster: Any
    rounds: int

    @staticmethod
    def sizes(cases: int) -> list[int]:
        return [16] if cases > 5000 else [6, 24]

    @classmethod
    def fit(cls, x, y, classes, size, rounds=MOST_ROUNDS, held_out=None):
        import lightgbm

        settings = (
            {"objective": "multiclass", "num_class": classes} if classes > 2 else {"objective": "binary"}
        )
        settings |= {"learning_rate": 0.1, "num_leaves": size, "min_data_in_leaf": 5, "lambda_l2": 1}
        settings |= {"feature_fraction": 0.5, "max_bin": 63, "num_threads": 1, "verbose": -1, "seed": 0}
        booster = lightgbm.train(
            settings,
            lightgbm.Dataset(x, y),
            rounds,
            valid_sets=held_out and [lightgbm.Dataset(*held_out)],
            callbacks=held_out and [lightgbm.early_stopping(PATIENCE, verbose=False)],
        )
        return cls(booster, booster.best_iteration or rounds)

    def predict(self, x):
        return _by_class(self.booster.predict(x, num_threads=1))

    @staticmethod
    def ready(x):
        return x

    def explain(self, x):
        """Cases by classes by features, and the bias last. They add up to the margins."""
        return self.booster.predict(x, pred_contrib=True, num_threads=1).reshape(len(x), -1, x.shape[1] + 1)


@dataclass
class XGBoost:
    booster: xgboost.Booster
    rounds: int

    sizes = staticmethod(LightGBM.sizes)

    @classmethod
    def fit(cls, x, y, classes, size, rounds=MOST_ROUNDS, held_out=None):
        many = {"objective": "multi:softprob", "num_class": classes}
        settings = many if classes > 2 else {"objective": "binary:logistic", "base_score": 0.5}
        settings |= {"eta": 0.1, "max_leaves": size, "max_depth": 0, "grow_policy": "lossguide", "lambda": 1}
        settings |= {"min_child_weight": 0.1, "colsample_bytree": 0.5, "max_bin": 63, "nthread": 1, "seed": 0}
        booster = xgboost.train(
            settings,
            xgboost.DMatrix(x, y, nthread=1),
            rounds,
            evals=held_out and [(xgboost.DMatrix(*held_out, nthread=1), "held_out")],
            early_stopping_rounds=held_out and PATIENCE,
            verbose_eval=False,
        )
        rounds = booster.best_iteration + 1 if held_out else rounds
        return cls(booster[:rounds], rounds)

    def predict(self, x):
        return _by_class(self.booster.inplace_predict(x))

    @staticmethod
    def ready(x):
        return xgboost.DMatrix(x, nthread=1)

    def explain(self, matrix):
        found = self.booster.predict(
            matrix, pred_contribs=True, approx_contribs=True, validate_features=False
        )
        return found.reshape(len(found), -1, found.shape[-1])


@dataclass
class Forest:
    forest: Any
    classes: int
    rounds: int = 0

    @staticmethod
    def sizes(cases: int) -> list[int]:
        return [150]

    @classmethod
    def fit(cls, x, y, classes, size, rounds=0, held_out=None):
        from sklearn.ensemble import RandomForestClassifier

        return cls(RandomForestClassifier(size, random_state=0).fit(x, y), classes)

    def predict(self, x):
        probabilities = np.zeros((len(x), self.classes))
        probabilities[:, self.forest.classes_] = self.forest.predict_proba(x)
        return probabilities


LEARNERS = {"lightgbm": LightGBM, "xgboost": XGBoost, "forest": Forest}


def _by_class(predicted):
    return np.column_stack([1 - predicted, predicted]) if predicted.ndim == 1 else predicted
