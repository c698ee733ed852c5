"""Each fact in a law's record is proved from its density, with the integration steps alone."""

import pytest
import sympy as sp
from sympy import Interval, S, oo

from derive import Antiderivative, Derivation, Substitute, partial
from derive.authoring.derivation import record_of
from derive.calculus.partials import AWAY_FROM_KINKS
from derive.calculus.worksheet import Worksheet
from derive.core.summation import Summation
from derive.core.symbols import bounds
from derive.distributions import LAWS, OverAnAxis
from derive.verify.proof import proves
from derive.verify.whole import with_wholeness

SCALAR = [name for name, kind in LAWS.items() if not issubclass(kind, OverAnAxis)]
CONTINUOUS = [name for name in SCALAR if not LAWS[name].is_discrete]
DISCRETE = [name for name in SCALAR if LAWS[name].is_discrete]
POSITIVE, UNIT = Interval.open(0, oo), Interval.open(0, 1)


def law_in(d, name):
    """With a symbol for each parameter, inside its range."""
    parameters = []
    for own, domain in LAWS[name].ranges.items():
        domain = Interval.open(*bounds(domain)[:2]) if isinstance(domain, Interval) else domain
        if own == "high":
            domain = Interval.open(parameters[0], oo)
        parameters.append(d.given(f"the_{own}", S.Naturals if domain == S.Naturals0 else domain))
    return LAWS[name](*parameters)


def standard_in(d, name):
    law = law_in(d, name).standardised(sp.Dummy())[1]
    return law, d.given("z", S.Naturals0 if law.is_discrete else Interval.open(*law.support))


def assert_all_hold(d):
    """Only the proofs: the numbers are held to SciPy."""
    sheet = Worksheet(record := record_of(d))
    for claim in record.equations:
        work = sheet.work(claim)
        assert work.obligations and not work.stuck, f"{claim.name}: {work.stuck}"
        for duty in work.obligations:
            sides = map(with_wholeness, (duty.left, duty.right))
            options = {"opaque": duty.free | work.free, "ties": AWAY_FROM_KINKS not in work.lemmas}
            assert proves(sheet.graph, *sides, duty.relation, **options), duty


@pytest.mark.thorough(every=4)
@pytest.mark.parametrize("name", CONTINUOUS)
def test_the_standard_form_is_a_change_of_variable(name):
    d = Derivation("facts")
    law = law_in(d, name)
    z = d.given("z", Interval.open(*law.standardised(sp.Dummy())[1].support))
    x, standard = law.standardised(z)
    d.claim("density", law.density(x) * partial(x, z), standard.density(z))
    d.claim("logarithm", sp.exp(law.log_density(x)), law.density(x))
    if law.is_symmetric:
        d.claim("symmetry", standard.density(-z), standard.density(z))
    assert_all_hold(d)


@pytest.mark.thorough(every=4)
@pytest.mark.parametrize("name", [name for name in CONTINUOUS if name != "VonMises"])
def test_the_cdf_has_the_density_as_its_slope_and_the_quantile_as_its_inverse(name):
    """Where it starts is held to SciPy. The CDF of von Mises is the integral itself."""
    d = Derivation("facts")
    law = law_in(d, name)
    x, level = d.given("x", Interval.open(*law.support)), d.given("level", UNIT)
    d.claim("slope", partial(law.cdf(x), x), law.density(x))
    d.claim("tail", law.tail(x), 1 - law.cdf(x))
    d.claim("inverse", law.cdf(law.quantile(level)), level)
    assert_all_hold(d)


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("name", DISCRETE)
def test_the_cdf_of_a_count_grows_by_its_mass(name):
    d = Derivation("facts")
    law, k = law_in(d, name), d.given("k", S.Naturals)
    if name == "Bernoulli":
        k = S.One
    elif name == "Binomial":
        law = law.func(k + law.args[0], law.args[1])
    d.claim("start", law.cdf(S.Zero), law.density(S.Zero))
    d.claim("step", law.cdf(k) - law.cdf(k - 1), law.density(k))
    assert_all_hold(d)


def transforms(name):
    law, x = LAWS[name].general()
    return list(law.transforms(x, *sp.symbols("s t", real=True)))


def substitution(name, z, d):
    """It turns the integral into Euler's, where the engine does not see that by itself."""
    if name != "Logistic":
        return []
    odds = d.given("odds", POSITIVE)
    a, b = (record_of(d).names[f"margin{j}"] for j in (0, 1))
    euler = sp.Integral(odds ** (a - 1) * (1 + odds) ** (-a - b), (odds, 0, oo))
    return [Substitute(z, sp.log(odds), odds, 0, oo), euler]


@pytest.mark.thorough(every=6)
@pytest.mark.parametrize(
    ("name", "k"),
    [(name, k) for name in SCALAR if name != "VonMises" for k in range(len(transforms(name)))],
)
def test_a_transform_is_the_integral_against_the_density(name, k):
    """Each of its needs is given a positive symbol, so the claim covers all that it is used for.

    That of von Mises is the integral that defines Bessel's function, so it is only held to SciPy.
    """
    d = Derivation("facts")
    law, z = standard_in(d, name)
    s, t = d.given("s"), d.given("t")
    statistics, value, needs = list(law.transforms(z, s, t))[k]
    if len(needs) > len(statistics):  # two bounds on s
        at = {s: d.given("within", Interval.open(*sorted(sp.solve(need, s)[0] for need in needs)))}
    else:
        margins = [need - d.given(f"margin{j}", POSITIVE) for j, need in enumerate(needs)]
        at = sp.solve(margins, [s, t], dict=True)[0] if needs else {}
    tilt = sp.Mul(*(sp.exp(x.xreplace(at) * T) for x, T in zip((s, t), statistics, strict=False)))
    tilt = tilt.replace(
        lambda e: isinstance(e, sp.exp) and e.args[0].has(sp.log), lambda e: e.rewrite(sp.Pow)
    )
    term, value = tilt * law.density(z), value.xreplace(at)
    if law.is_discrete:
        d.claim("transform", Summation(term, z, *law.support), value)
    else:
        steps = [*substitution(name, z, d), Antiderivative()]
        d.claim("transform", sp.Integral(term, (z, *law.support)), value, by=steps)
    assert_all_hold(d)
