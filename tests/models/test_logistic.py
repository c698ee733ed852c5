"""The generated logistic regression against scikit-learn."""

import math

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss

from generated import logistic_regression as logistic


@pytest.fixture(scope="module")
def data():
    X, y = load_breast_cancer(return_X_y=True)
    return np.c_[np.ones(len(X)), X[:, :2]], y


def test_newtons_method_finds_scikit_learns_fit(data):
    X, y = data
    w = np.zeros(3)
    for _ in range(15):
        error, gradient = logistic.in_sample_error_and_grad(w, X, y)
        w -= np.linalg.solve(logistic.in_sample_error_hessian(w, X, y), gradient)
    peer = LogisticRegression(C=1e300, fit_intercept=False, solver="newton-cholesky", tol=1e-13)
    peer.fit(X, y)
    probabilities = peer.predict_proba(X)[:, 1]
    np.testing.assert_allclose(w, peer.coef_[0], rtol=1e-8)
    np.testing.assert_allclose(logistic.predict_proba(w, X), probabilities, rtol=1e-7)
    np.testing.assert_array_equal(logistic.classify(w, X), 2 * peer.predict(X) - 1)
    assert error == pytest.approx(log_loss(y, probabilities), rel=1e-12)
    assert logistic.cross_entropy(y, probabilities).mean() == pytest.approx(error, rel=1e-12)
    squared = logistic.squared_error_loss(logistic.signal(w, X), y)
    assert squared == pytest.approx(brier_score_loss(y, probabilities), rel=1e-8)


def test_scores_of_800():
    loss, grad = logistic.logistic_loss_and_grad([800, -800, 700, -700], [0, 1, 1, 0])
    tail = math.exp(-700) / 4
    assert loss == 400
    np.testing.assert_allclose(grad, [0.25, -0.25, -tail, tail], rtol=1e-15)
    assert logistic.sigmoid([-800, 0, 800]).tolist() == [0, 0.5, 1]


def test_cross_entropy_at_certainty():
    assert logistic.cross_entropy([0, 1, 1], [0, 1, 0]).tolist() == [0, 0, math.inf]
