"""Each rule proves its example, and no rule proves a near miss."""

from functools import partial

import pytest
from sympy import S, loggamma, polygamma

from derive.verify.inequalities import prover
from derive.verify.inequalities.rules.bounds import stirling
from derive.verify.inequalities.rules.table import RULES
from derive.verify.inequalities.search import ProofSearch
from verify.inequalities.examples import EXAMPLES, proved

NEAR_MISSES = [text for _, *misses in EXAMPLES.values() for text in misses]


def test_every_rule_has_an_example():
    assert {rule.apply.__name__ for rule in RULES} == EXAMPLES.keys()


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_rule_proves_its_example(name):
    (rule,) = (rule for rule in RULES if rule.apply.__name__ == name)
    assert rule.name in proved(EXAMPLES[name][0]).rules


def test_an_integral_has_the_sign_of_its_integrand():
    assert proved("Integral(x * phi(x) * log(1 + exp(k * x)), (x, 0, r)), 0, '>'")


@pytest.mark.thorough(every=4)
@pytest.mark.parametrize("text", NEAR_MISSES)
def test_a_near_miss_is_not_proved(text, monkeypatch):
    monkeypatch.setattr(prover, "EFFORT", 1500)
    assert not proved(text)


@pytest.mark.thorough
@pytest.mark.parametrize("text", NEAR_MISSES)
def test_the_rules_refuse_a_near_miss_with_no_samples_to_warn_them(text, monkeypatch):
    monkeypatch.setattr(prover, "EFFORT", 2000)
    monkeypatch.setattr(ProofSearch, "fails_at_a_sample", lambda search, goal: False)
    assert not proved(text)


@pytest.mark.parametrize("function", [loggamma, partial(polygamma, 0), partial(polygamma, 1)])
@pytest.mark.parametrize("power", [-6, -1, 0, 1, 5])
def test_stirlings_bounds_hold(function, power):
    call = function(S(10) ** power * S(7) / 5, evaluate=False)
    for side in (-1, 1):
        assert stirling(call, side)
        assert all((side * (bound - call)).evalf(60) > 0 for bound in stirling(call, side))
