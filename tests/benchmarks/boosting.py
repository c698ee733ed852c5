"""How the ROLL objectives do in the boosters, beside the logistic loss, on eights among digits.

Run from the project's root:  python -m tests.benchmarks.boosting
"""

import lightgbm
import numpy as np
import xgboost
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import StratifiedShuffleSplit

from generated import gaussian_roll, logistic_regression

FPR, ROUNDS, SPLITS = 0.05, 100, 5
OBJECTIVES = [
    logistic_regression.logistic_objective(),
    gaussian_roll.roll_objective(fpr=FPR),
    gaussian_roll.aoc_objective(),
]


def by_xgboost(objective, rows, labels, held_out):
    trees = xgboost.train({"nthread": 1}, xgboost.DMatrix(rows, labels), ROUNDS, obj=objective)
    return trees.predict(xgboost.DMatrix(held_out), output_margin=True)


def by_lightgbm(objective, rows, labels, held_out):
    options = {"objective": objective, "verbose": -1, "n_jobs": 1}
    return lightgbm.train(options, lightgbm.Dataset(rows, labels), ROUNDS).predict(held_out)


def measures(labels, scores):
    false, true, _ = roc_curve(labels, scores)
    return roc_auc_score(labels, scores), true[false <= FPR].max()


def main():
    rows, digits = load_digits(return_X_y=True)
    labels = digits == 8
    splits = list(StratifiedShuffleSplit(SPLITS, test_size=0.5, random_state=0).split(rows, labels))
    print("| Objective | XGBoost: AUC | TPR at 5% FPR | LightGBM: AUC | TPR at 5% FPR |")
    print("|---|--:|--:|--:|--:|")
    for objective in OBJECTIVES:
        cells = []
        for train in (by_xgboost, by_lightgbm):
            found = [
                measures(labels[test], train(objective, rows[fit], labels[fit], rows[test]))
                for fit, test in splits
            ]
            cells += [f"{mean:.3f}" for mean in np.mean(found, axis=0)]
        print(f"| `{objective.__name__}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
