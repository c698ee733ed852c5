"""Closed forms are proved with no hints, near misses are refuted, and existence must be shown."""

import pytest
from calculus.chance.textbook import FURTHER, TEXTBOOK, evidence_for, record_for

from codegen.lowered import module_of
from derive.calculus.chance.slopes import UNDER_EXPECTATION
from derive.calculus.worksheet import Worksheet
from derive.core.chance import Expectation
from derive.core.codec import address, decode, encode
from derive.core.errors import DerivationError
from derive.verify.proof import proves

ALL = TEXTBOOK | FURTHER
# One for each way in which it integrates. All of them together take it about two minutes.
FOR_THE_ORACLE = [
    *("normal fourth moment", "expected improvement", "one normal beats another"),
    *("bias of the sample variance", "log-normal variance", "Student variance", "beta variance"),
    *("gamma-Poisson variance", "beta-binomial variance", "mean of a mixture", "tail of a count"),
    *("Dirichlet covariance", "Gaussian quadratic form", "MGF of a vector", "MGF of a sum"),
    *("distance of two uniforms", "Fisher information of a normal sd", "Poisson-log-normal mean"),
]
PROVED = ("proved", "proved given lemmas")


def is_proved(code, is_miss=False):
    """By the calculus and the prover alone, with no help from the oracle."""
    sheet = Worksheet(record := record_for(code, is_miss))
    work = sheet.work(record.equations[-1])
    duties = (duty for duty in work.obligations if not duty.otherwise)
    return not work.stuck and all(proves(sheet.graph, x.left, x.right, x.relation) for x in duties)


@pytest.mark.thorough(every=4)
@pytest.mark.parametrize("name", ALL)
def test_a_result_is_proved_and_its_near_miss_is_not(name):
    assert is_proved(ALL[name])
    assert not is_proved(ALL[name], is_miss=True)


@pytest.mark.thorough(every=6)
@pytest.mark.parametrize("name", FOR_THE_ORACLE)
def test_the_oracle_confirms_a_result_and_refutes_its_near_miss(name):
    assert (evidence := evidence_for(ALL[name])).status in PROVED, evidence
    assert evidence_for(ALL[name], is_miss=True).status == "refuted"


CAUCHY = "X = R('X', StudentT(1, 0, 1)); "
NO_MEAN = [
    CAUCHY + "C(E(X), 0)",
    CAUCHY + "C(E(X * atan(X)**2), 0)",
    CAUCHY + "Y = R('Y', Normal(0, 1)); C(E(X * Y), 0)",
    CAUCHY + "Y = R('Y', Normal(0, 1)); C(E(X * (Y**2 - 1)), 0)",
    CAUCHY + "Y = R('Y', Normal(0, 1 + X**2)); C(E(Y), 0)",
    CAUCHY + "Y = R('Y', Bernoulli(S.Half)); C(E(X * (2*Y - 1)), 0)",
    CAUCHY + "Y = R('Y', MultivariateNormal(0, P)); C(E(X * Y), 0)",
    CAUCHY + "C(E(log(1 + exp(X))), E(log(1 + exp(X))))",
    "X = R('X', StudentT(r, 0, 1)); C(V(X), r / (r - 2))",
    "X = R('X', StudentT(1, s, 1)); C(E(B.mean(X - s)), 0)",
    "X = R('X', Exponential(r)); C(E(exp(X)), r / (r - 1))",
    "X = R('X', Exponential(p)); C(E(exp(X) * sigmoid(X)), 0, '>=')",
    "X = R('X', Gamma(r, 1)); C(E(1 / X), 1 / (r - 1))",
    "X = R('X', Normal(0, 1)); C(E(1 / X), 0)",
    "X = R('X', Normal(0, 1)); C(E(X * exp(X**2)), 0)",
    "X = R('X', Normal(0, 1)); C(E(tan(X)), 0)",
    "X = R('X', Logistic(0, 1)); C(E(sinh(X)), 0)",
    "X = R('X', LogNormal(0, 1)); C(E(exp(X)), 0, '>=')",
    "X = R('X', Uniform(-1, 1)); C(E(1 / X), 0)",
    "X = R('X', Poisson(2)); C(E(factorial(X)), 0, '>=')",
]


@pytest.mark.parametrize("code", NO_MEAN)
def test_what_does_not_converge_is_never_proved(code):
    assert not is_proved(code)


def test_agreement_at_test_points_does_not_stand_in_for_convergence():
    mixture = "G = R('G', Exponential(1)); X = R('X', Normal(0, 1 / G)); "
    evidence = evidence_for(mixture + "d.claim('f', E(X), 0, numeric=True)")
    assert evidence.status == "undecided" and "does not converge" in evidence.detail


@pytest.mark.parametrize(
    "code",
    [
        "X = R('X', Normal(s, r)); d.let('f', E(log(sigmoid(y * X))))",
        "X = R('X', Normal(x, r)); d.let('f', E(log(Phi(k * X))))",
        "X = R('X', StudentT(nu, x, r)); d.let('f', E(sqrt(1 + X**2)))",
        "X = R('X', Gamma(a, b)); d.let('f', E(log(1 + X)))",
        "X = R('X', Laplace(x, r)); d.let('f', E(tanh(X)**2))",
        "d.let('f', entropy(Poisson(r)))",
        "X = R('X', MultivariateNormal(u, P)); d.let('f', E(sigmoid(v @ X)))",
    ],
)
def test_one_with_no_closed_form_stays_and_is_shown_to_converge(code):
    record = record_for(code)
    assert Worksheet(record).result(record.names["f"]).has(Expectation)
    assert is_proved(code)


def test_exchanging_a_derivative_with_an_expectation_names_its_lemma():
    assert evidence_for(ALL["Bonnet's theorem"]).lemmas == (UNDER_EXPECTATION,)
    assert not evidence_for("X = R('X', Normal(x, r)); C(partial(E(X**2), x), 2 * x)").lemmas


def test_more_dimensions_with_no_closed_form_give_the_reason():
    code = "X = R('X', Normal(x, r)); Y = R('Y', Gamma(a, b)); d.let('f', E(sigmoid(X * Y)))"
    assert "more than one-dimensional" in evidence_for(code).detail


def test_a_law_is_part_of_a_records_address():
    first, second = (record_for(f"R('X', Normal(x, {sd}))") for sd in "rt")
    assert address(decode(encode(first))) == address(first) != address(second)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("Normal(0, -1)", r"sd in Normal must lie in \(0, inf\), and -1 does not"),
        ("Normal(0, k)", "k may not; narrow the domains"),
        ("Bernoulli(2 * p)", r"p in Bernoulli must lie in \[0, 1\]"),
        ("Binomial(r, p)", "must be a whole number"),
        ("Uniform(x, k)", "low must be below high"),
        ("Categorical(w / (1 + w))", "p must add up to 1"),
        ("Dirichlet(r)", "takes a vector"),
        ("MultivariateNormal(u, A)", "must be positive definite"),
        ("Gamma(r)", r"it is written Gamma\(shape, rate\)"),
        ("Normal('0', 1)", "takes a formula"),
        ("Normal(0, 1).quantile(r)", "the level of a quantile"),
        ("Dirichlet(w).cdf(p)", "has no cdf"),
        ("Dirichlet(w).pdf(w / (1 + w))", "Dirichlet needs"),
        ("Bernoulli(p).pdf(y)", r"y.indicator\(1\)"),
        ("R('X', Normal)", "takes a law such as"),
        ("kl(Normal(0, 1), Gamma(r, t))", "kl is infinite"),
        ("kl(Poisson(r), Gamma(r, t))", "the same kind of value"),
        ("probability(R('X', Poisson(r)) == 1)", r"Eq\(a, b\)"),
        ("C(D.sum(R('X', Dirichlet(w))), 1)", "take an expectation"),
        ("d.export('g', [x], [d.let('z', x + R('X', Normal(0, 1)))])", "variable 'X' is still"),
    ],
)
def test_bad_input_is_refused_at_its_line(code, message):
    with pytest.raises(DerivationError, match=message):
        record_for(code)


def test_a_parameter_with_a_domain_is_guarded_in_code():
    sd = "z = d.let('sd', x - k, domain=r.domain); "
    module = module_of(
        record_for(sd + "d.export('h', [x, k], [d.let('e', V(R('X', Normal(0, z))))])")
    )
    assert module.h(3.0, 1.0) == pytest.approx(4)
    with pytest.raises(ValueError, match="sd"):
        module.h(1.0, 3.0)
