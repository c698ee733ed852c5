"""`X_objective`, in the real XGBoost and LightGBM."""

import pickle

import numpy as np
import pytest

from codegen.everyday import record
from codegen.lowered import module_of
from codegen.training.batches import assert_close
from generated import gaussian_roll, logistic_regression
from support import need_module

xgboost, lightgbm = need_module("xgboost"), need_module("lightgbm")
metrics = need_module("sklearn.metrics")

_rng = np.random.default_rng(0)
X, WEIGHTS = _rng.normal(size=(600, 4)), _rng.random(600) + 0.5
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2]
LABELS = (SIGNAL + _rng.normal(size=600) / 2 > 1) * 1
AMOUNTS = _rng.poisson(np.exp(SIGNAL / 3)) * _rng.gamma(2, size=600)
CLASSES = np.digitize(SIGNAL, [-0.5, 0.5])
ROUNDS = 8
LIGHT = {"boost_from_average": False, "verbose": -1, "n_jobs": 1}


def xgboost_native(objective, y, weight=None, rounds=ROUNDS, **options):
    own = {"objective": objective} if isinstance(objective, str) else {}
    data = xgboost.DMatrix(X, y, weight=weight, base_margin=start(options))
    trees = xgboost.train(
        own | options | {"nthread": 1}, data, rounds, obj=None if own else objective
    )
    return trees.predict(data, output_margin=True)


def xgboost_sklearn(objective, y, weight=None, rounds=ROUNDS, **options):
    model = xgboost.XGBRegressor(objective=objective, n_estimators=rounds, n_jobs=1, **options)
    model.fit(X, y, sample_weight=weight, base_margin=start(options))
    return model.predict(X, output_margin=True, base_margin=start(options))


def start(options):
    return np.zeros((len(X), options.get("num_class", 1)))


def lightgbm_native(objective, y, weight=None, rounds=ROUNDS, **options):
    data = lightgbm.Dataset(X, y, weight=weight)
    trees = lightgbm.train(LIGHT | options | {"objective": objective}, data, rounds)
    return trees.predict(X, raw_score=True)


def lightgbm_sklearn(objective, y, weight=None, rounds=ROUNDS, **options):
    model = lightgbm.LGBMRegressor(objective=objective, n_estimators=rounds, **LIGHT, **options)
    return model.fit(X, y, sample_weight=weight).predict(X, raw_score=True)


XGBOOST, LIGHTGBM = [xgboost_native, xgboost_sklearn], [lightgbm_native, lightgbm_sklearn]
every_style = pytest.mark.parametrize("train", XGBOOST + LIGHTGBM)
weighted_or_not = pytest.mark.parametrize("weight", [None, WEIGHTS], ids=["plain", "weighted"])


@every_style
@weighted_or_not
def test_the_logistic_objective_is_the_built_in_one(train, weight):
    wanted = train("binary:logistic" if train in XGBOOST else "binary", LABELS, weight)
    assert_close(train(logistic_regression.logistic_objective(), LABELS, weight), wanted, 1e-5)


@every_style
@weighted_or_not
def test_the_tweedie_objective_is_the_built_in_one(train, weight, built):
    name = "reg:tweedie" if train in XGBOOST else "tweedie"
    wanted = train(name, AMOUNTS, weight, tweedie_variance_power=1.25)
    objective = built("columns", "numpy").tweedie_objective(power=1.25)
    assert_close(train(objective, AMOUNTS, weight), wanted, 1e-5)


@weighted_or_not
def test_softmax_is_the_built_in_one_but_for_each_library_s_factor_on_the_curvature(weight, built):
    objective = built("indexed", "numpy").softmax_objective()
    for train, name, factor in (
        (xgboost_native, "multi:softprob", 2),
        (lightgbm_native, "multiclass", 3 / 2),
    ):

        def scaled(scores, data, factor=factor):
            gradient, curvature = objective(scores, data)
            return gradient, factor * curvature

        got, wanted = (train(x, CLASSES, weight, num_class=3) for x in (scaled, name))
        assert_close(got, wanted, 1e-5)


def test_classifiers_take_several_classes(built):
    options = {"objective": built("indexed", "numpy").softmax_objective(), "n_estimators": 20}
    first = xgboost.XGBClassifier(**options, n_jobs=1).fit(X, CLASSES, sample_weight=WEIGHTS)
    second = lightgbm.LGBMClassifier(**options, **LIGHT).fit(X, CLASSES, sample_weight=WEIGHTS)
    for scores in (first.predict(X, output_margin=True), second.predict(X, raw_score=True)):
        assert np.mean(scores.argmax(1) == CLASSES) > 0.9
    with pytest.raises(ValueError, match="set its num_class"):
        xgboost_native(options["objective"], CLASSES)


@pytest.mark.thorough(every=4)
@every_style
def test_losses_that_couple_samples_learn_and_refuse_weights(train, built):
    for objective in (
        gaussian_roll.roll_objective(fpr=0.05),
        gaussian_roll.aoc_objective(),
        built("indexed", "numpy").pair_objective(),
    ):
        assert metrics.roc_auc_score(LABELS, train(objective, LABELS, rounds=100)) > 0.9
        with pytest.raises(ValueError, match="takes no sample weights"):
            train(objective, LABELS, WEIGHTS)


def test_pairs_are_not_taken_across_queries_in_silence(built):
    objective = built("indexed", "numpy").pair_objective()
    for data in (
        xgboost.DMatrix(X, LABELS, group=[300, 300]),
        lightgbm.Dataset(X, LABELS, group=[300, 300], params=LIGHT).construct(),
    ):
        with pytest.raises(ValueError, match="query groups"):
            objective(SIGNAL, data)
    with pytest.raises(ValueError, match="query groups"):
        lightgbm.LGBMRanker(objective=objective, **LIGHT).fit(X, LABELS, group=[300, 300])


@pytest.mark.parametrize(
    ("formula", "gradient"),
    [
        ("3 * pos.sum(log(1 + exp(-s))) + B.where(y, -1).sum(log(1 + exp(s)))", [0.5, -1.5]),
        ("(3 * pos.sum(log(1 + exp(-s))) + B.sum(s**2)) / B.size", [0, -1.5]),
    ],
)
def test_a_sum_that_is_written_class_by_class(formula, gradient):
    bend = 'd.export("h", [s, y], [d.diff("bend", d.diff("grad", loss, s), s)])'
    objective = module_of(record("s, y", formula, bend)).f_objective()
    got, curvature = objective(np.arange(100) % 2, np.zeros(100), np.full(100, 2.0))
    assert_close(got[:2], 2 * np.array(gradient))
    assert curvature[1] == pytest.approx(1.5 + 4 * ("s**2" in formula))


def test_a_sum_is_not_scaled_and_a_straight_piece_gets_a_curvature(built):
    objective = built("columns", "numpy").huber_objective()
    gradient, curvature = objective(np.zeros(3), np.array([-5.0, 0.25, 5.0]))
    assert (gradient.tolist(), curvature.tolist()) == ([-1, 0.25, 1], [1, 1, 1])


def test_an_objective_can_be_saved_with_its_model():
    objective = gaussian_roll.roll_objective(fpr=0.05)
    copy = pickle.loads(pickle.dumps(objective))
    assert repr(copy) == "roll_objective(fpr=0.05, sigma_floor=1.0)"
    assert np.array_equal(copy(LABELS, SIGNAL), objective(LABELS, SIGNAL))


@pytest.mark.parametrize("weight", [-WEIGHTS, WEIGHTS[1:], WEIGHTS * np.nan])
def test_bad_weights_are_refused(weight):
    with pytest.raises(ValueError, match="sample_weight must be 600 finite numbers"):
        logistic_regression.logistic_objective()(LABELS, SIGNAL, weight)
