"""Train a linear scorer on scikit-learn's breast-cancer data with the generated gradients.

Run it from the folder that holds generated/:  python -m docs.examples.train_linear
"""

import numpy as np
from scipy.optimize import minimize
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from generated import gaussian_roll

FPR = 0.05

X, target = load_breast_cancer(return_X_y=True)
malignant = target == 0
X, X_test, y, y_test = train_test_split(X, malignant, stratify=malignant, random_state=0)
centre, spread = X.mean(axis=0), X.std(axis=0)
X, X_test = (X - centre) / spread, (X_test - centre) / spread


def train(loss_and_grad, *arguments):
    def objective(w):
        loss, grad = loss_and_grad(X @ w, y, *arguments)
        return loss, X.T @ grad  # the chain rule from the scores to the weights

    start = np.random.default_rng(0).normal(size=X.shape[1])
    until_converged = {"ftol": 0, "gtol": 1e-12}
    return minimize(objective, start, jac=True, method="L-BFGS-B", options=until_converged).x


# The logarithm keeps a useful gradient once the classes are well apart.
w = train(gaussian_roll.log_roll_loss_and_grad, FPR)
flagged = X_test @ w > gaussian_roll.threshold(X @ w, y, FPR)
auc = roc_auc_score(y_test, X_test @ w)
tpr, fpr = flagged[y_test].mean(), flagged[~y_test].mean()
print(f"held out: AUC {auc:.2f}, TPR {tpr:.2f}, FPR {fpr:.2f}")

# The AOC is smallest along Fisher's direction.
w = train(gaussian_roll.aoc_loss_and_grad)
covariances = np.cov(X[y].T, bias=True) + np.cov(X[~y].T, bias=True)
fisher = np.linalg.solve(covariances, X[y].mean(axis=0) - X[~y].mean(axis=0))
cosine = w @ fisher / np.linalg.norm(w) / np.linalg.norm(fisher)
print(f"cosine between the AOC's minimiser and Fisher's direction: {cosine:.6f}")
