"""Results about random variables, each a line that ends in a claim."""

from derive.authoring.derivation import record_of
from derive.verify.verifier import Verifier

CHANCE = """\
from sympy import *
from derive import *
from derive.laws import *
d = Derivation("claims")
B = d.batch("B"); s = B.column("s"); y = B.labels("y")
x, k = d.given("x"), d.given("k")
r, t, a, b = (d.given(name, Interval.open(0, oo)) for name in "rtab")
p, q = d.given("p", Interval.open(0, 1)), d.given("q", Interval.open(0, 1))
n, nu = d.given("n", S.Naturals), d.given("nu", Interval.open(2, oo))
D = d.axis("D"); J = D.twin(index="j"); A = d.array("A", [D, D])
P, Q = d.array("P", [D, D], PositiveDefinite), d.array("Q", [D, D], PositiveDefinite)
u, v, w = d.array("u", [D]), d.array("v", [D]), d.array("w", [D], Interval.open(0, oo))
R, E, V = d.random, expectation, variance
def C(left, right, relation="="):
    d.claim("f", left, Rational(1001, 1000) * right if is_miss else right, relation=relation)
"""


def record_for(code, is_miss=False):
    """With `is_miss`, the right side of the claim is off by a thousandth."""
    names = {"is_miss": is_miss}
    exec(CHANCE + code, names)
    return record_of(names["d"])


def evidence_for(code, is_miss=False):
    record = record_for(code, is_miss)
    return Verifier(record).evidence(record.equations[-1])


# This list was drawn up before the engine was.
TEXTBOOK = {
    "normal fourth moment": ("X = R('X', Normal(x, r)); C(E(X**4), x**4 + 6*x**2*r**2 + 3*r**4)"),
    "normal MGF": ("X = R('X', Normal(x, r)); C(E(exp(k*X)), exp(k*x + k**2*r**2/2))"),
    "half-normal mean": ("X = R('X', Normal(0, r)); C(E(Abs(X)), r*sqrt(2/pi))"),
    "normal entropy": ("C(entropy(Normal(x, r)), log(2*pi*exp(1)*r**2)/2)"),
    "KL of normals": (
        "C(kl(Normal(x, r), Normal(k, t)), log(t/r) + (r**2 + (x-k)**2)/(2*t**2) - S.Half)"
    ),
    "Fisher information of a normal sd": (
        "X = R('X', Normal(x, r)); C(E(partial(log(Normal(x, r).pdf(X)), r)**2), 2/r**2)"
    ),
    "expected improvement": (
        "X = R('X', Normal(x, r)); C(E(Max(X-k, 0)), (x-k)*Phi((x-k)/r) + r*phi((x-k)/r))"
    ),
    "probit of a normal": ("X = R('X', Normal(x, r)); C(E(Phi(X)), Phi(x/sqrt(1+r**2)))"),
    "one normal beats another": (
        "X = R('X', Normal(x, r)); Y = R('Y', Normal(k, t)); "
        "C(probability(X > Y), Phi((x-k)/sqrt(r**2+t**2)))"
    ),
    "larger of two normals": (
        "X = R('X', Normal(x, r)); Y = R('Y', Normal(k, t)); h = sqrt(r**2+t**2); "
        "C(E(Max(X, Y)), x*Phi((x-k)/h) + k*Phi((k-x)/h) + h*phi((x-k)/h))"
    ),
    "variance of a product": (
        "X = R('X', Normal(x, r)); Y = R('Y', Normal(k, t)); "
        "C(V(X*Y), r**2*t**2 + r**2*k**2 + t**2*x**2)"
    ),
    "variance of the sample mean": ("e = R('e', Normal(s, r)); C(V(B.mean(e)), r**2/B.size)"),
    "bias of the sample variance": (
        "e = R('e', Normal(s, r)); "
        "C(E(B.mean((e - B.mean(e))**2)), B.mean((s - B.mean(s))**2) + r**2*(B.size-1)/B.size)"
    ),
    "log-normal variance": ("X = R('X', LogNormal(x, r)); C(V(X), (exp(r**2)-1)*exp(2*x+r**2))"),
    "logistic variance": ("X = R('X', Logistic(x, r)); C(V(X), pi**2*r**2/3)"),
    "logistic entropy": ("C(entropy(Logistic(x, r)), log(r) + 2)"),
    "Laplace variance": ("X = R('X', Laplace(x, r)); C(V(X), 2*r**2)"),
    "KL of Laplace laws": (
        "C(kl(Laplace(x, r), Laplace(k, t)), log(t/r) + (Abs(x-k) + r*exp(-Abs(x-k)/r))/t - 1)"
    ),
    "Student variance": ("X = R('X', StudentT(nu, x, r)); C(V(X), r**2*nu/(nu-2))"),
    "Student entropy": (
        "C(entropy(StudentT(a, 0, 1)), (a+1)/2*(digamma((a+1)/2) - digamma(a/2)) + "
        "log(sqrt(a)*beta(a/2, S.Half)))"
    ),
    "uniform variance": ("X = R('X', Uniform(x, x+r)); C(V(X), r**2/12)"),
    "memorylessness": (
        "X = R('X', Exponential(r)); C(probability(X > a+b)/probability(X > a), probability(X > b))"
    ),
    "race of exponentials": (
        "X = R('X', Exponential(r)); Y = R('Y', Exponential(t)); C(probability(X < Y), r/(r+t))"
    ),
    "mean logarithm of a gamma": ("X = R('X', Gamma(r, t)); C(E(log(X)), digamma(r) - log(t))"),
    "KL of gammas": (
        "C(kl(Gamma(a, r), Gamma(b, t)), (a-b)*digamma(a) - loggamma(a) + loggamma(b) + "
        "b*log(r/t) + a*(t-r)/r)"
    ),
    "inverse gamma mean": ("X = R('X', Gamma(nu, t)); C(E(1/X), t/(nu-1))"),
    "beta variance": ("X = R('X', Beta(a, b)); C(V(X), a*b/((a+b)**2*(a+b+1)))"),
    "beta entropy": (
        "C(entropy(Beta(a, b)), log(beta(a, b)) - (a-1)*digamma(a) - (b-1)*digamma(b) + "
        "(a+b-2)*digamma(a+b))"
    ),
    "resultant length": ("X = R('X', VonMises(x, r)); C(E(cos(X-x)), besseli(1, r)/besseli(0, r))"),
    "KL of Bernoullis": ("C(kl(Bernoulli(p), Bernoulli(q)), p*log(p/q) + (1-p)*log((1-p)/(1-q)))"),
    "binomial variance": ("X = R('X', Binomial(n, p)); C(V(X), n*p*(1-p))"),
    "Poisson generating function": ("X = R('X', Poisson(r)); C(E(q**X), exp(r*(q-1)))"),
    "KL of Poissons": ("C(kl(Poisson(r), Poisson(t)), r*log(r/t) + t - r)"),
    "gamma-Poisson variance": (
        "X = R('X', Gamma(r, t)); N = R('N', Poisson(X)); C(V(N), r/t + r/t**2)"
    ),
    "beta-binomial variance": (
        "X = R('X', Beta(a, b)); N = R('N', Binomial(n, X)); "
        "C(V(N), n*a*b*(a+b+n)/((a+b)**2*(a+b+1)))"
    ),
    "mean of a mixture": (
        "Z = R('Z', Categorical(w/D.sum(w))); X = R('X', Normal(u[Z], r)); "
        "C(E(X), D.sum(w*u)/D.sum(w))"
    ),
    "mean logarithm of a Dirichlet": (
        "X = R('X', Dirichlet(w)); C(E(log(X)), digamma(w) - digamma(D.sum(w)))"
    ),
    "Dirichlet covariance": (
        "X = R('X', Dirichlet(w)); W = D.sum(w); "
        "C(covariance(X, X[J]), (delta(D, J)*w/W - w*w[J]/W**2)/(W+1))"
    ),
    "Gaussian quadratic form": (
        "X = R('X', MultivariateNormal(u, P)); C(E(X @ A @ X), u @ A @ u + trace(A @ P))"
    ),
    "KL of multivariate normals": (
        "C(kl(MultivariateNormal(u, P), MultivariateNormal(v, Q)), (trace(inverse(Q) @ P) + "
        "(v-u) @ inverse(Q) @ (v-u) - D.size + logdet(Q) - logdet(P))/2)"
    ),
}

FURTHER = {
    "mean of a sine": "X = R('X', Normal(x, r)); C(E(sin(X)), exp(-r**2/2) * sin(x))",
    "policy gradient": (
        "c = d.let('c', exp(u) / D.sum(exp(u))); Z = R('Z', Categorical(c)); "
        "C(E((v[Z] - k) * partial(log(c[Z]), u)), partial(E(v[Z]), u))"
    ),
    "Poisson-log-normal mean": (
        "X = R('X', Normal(x, r)); N = R('N', Poisson(exp(X))); C(E(N), exp(x + r**2/2))"
    ),
    "MGF within the rate": ("X = R('X', Exponential(nu)); C(E(exp(X)), nu/(nu-1))"),
    "symmetry": ("X = R('X', Normal(0, r)); C(E(sigmoid(X)), S.Half)"),
    "Bonnet's theorem": (
        "X = R('X', Normal(x, r)); C(partial(E(log(1+exp(X))), x), E(sigmoid(X)))"
    ),
    "reparameterisation": (
        "X = R('X', Normal(x, r)); Z = R('Z', Normal(0, 1)); C(E(tanh(X)), E(tanh(x + r*Z)))"
    ),
    "characteristic function": ("X = R('X', Normal(x, r)); C(E(cos(X)), exp(-r**2/2)*cos(x))"),
    "a series": ("X = R('X', Poisson(r)); C(E(1/(X+1)), (1-exp(-r))/r)"),
    "tail of a count": ("X = R('X', Poisson(r)); C(probability(X >= 2), 1 - exp(-r)*(1+r))"),
    "one count": ("X = R('X', Binomial(n, p)); C(probability(Eq(X, 0)), (1-p)**n)"),
    "MGF of a vector": (
        "X = R('X', MultivariateNormal(u, P)); C(E(exp(v @ X)), exp(v @ u + v @ P @ v/2))"
    ),
    "a half space": (
        "X = R('X', MultivariateNormal(u, P)); "
        "C(probability(v @ X > 0), Phi(v @ u/sqrt(v @ P @ v)))"
    ),
    "second moments": ("X = R('X', MultivariateNormal(u, P)); C(E(outer(X, X)), P + outer(u, u))"),
    "sum of Bernoullis": (
        "Z = R('Z', Bernoulli(sigmoid(s))); C(V(B.sum(Z)), B.sum(sigmoid(s)*(1-sigmoid(s))))"
    ),
    "MGF of a sum": (
        "Z = R('Z', Bernoulli(sigmoid(s))); "
        "C(E(exp(k*B.sum(Z))), B.product(1 - sigmoid(s) + sigmoid(s)*exp(k)))"
    ),
    "expected hinge": (
        "f = R('ff', Normal(s, r)); "
        "C(E(B.mean(Max(0, 1 - y*f))), B.mean((1-y*s)*Phi((1-y*s)/r) + r*phi((1-y*s)/r)))"
    ),
    "distance of two uniforms": (
        "X = R('X', Uniform(0, 1)); Y = R('Y', Uniform(0, 1)); C(E(Abs(X-Y)), Rational(1, 3))"
    ),
    "reciprocal of a uniform": ("X = R('X', Uniform(a, a+b)); C(E(1/X), log(1+b/a)/b)"),
    "KL of categoricals": (
        "C(kl(Categorical(w/D.sum(w)), Categorical(exp(u)/D.sum(exp(u)))), "
        "D.sum(w/D.sum(w)*(log(w/D.sum(w)) - u)) + log(D.sum(exp(u))))"
    ),
    "KL of von Mises laws": (
        "C(kl(VonMises(x, r), VonMises(k, t)), log(besseli(0, t)/besseli(0, r)) + besseli(1, "
        "r)/besseli(0, r)*(r - t*cos(x-k)))"
    ),
    "Student as a mixture": (
        "G = R('G', Gamma(nu/2, nu/2)); X = R('X', Normal(0, 1/sqrt(G))); C(V(X), nu/(nu-2))"
    ),
    "expected KL": (
        "X = R('X', Normal(0, 1)); "
        "C(E(kl(Normal(p*X, r), Normal(0, 1))), (p**2 + r**2 - 1)/2 - log(r))"
    ),
    "variance with no closed form": (
        "X = R('X', Normal(x, r)); C(V(sigmoid(X)), E(sigmoid(X)**2) - E(sigmoid(X))**2)"
    ),
    "the definition": (
        "X = R('X', Normal(x, r)); "
        "C(E(sigmoid(X)), Integral(sigmoid(k)*Normal(x, r).pdf(k), (k, -oo, oo)))"
    ),
    "Stein's lemma": (
        "X = R('X', Normal(x, r)); C(E((X-x)*sigmoid(X)), r**2*E(sigmoid(X)*(1-sigmoid(X))))"
    ),
    "Black and Scholes": (
        "X = R('X', LogNormal(x, r)); "
        "C(E(Max(X - a, 0)), exp(x + r**2/2)*Phi((x + r**2 - log(a))/r) - a*Phi((x - log(a))/r))"
    ),
    "Fisher information of a Student": (
        "X = R('X', StudentT(a, x, r)); "
        "C(E(partial(log(StudentT(a, x, r).pdf(X)), x)**2), (a+1)/((a+3)*r**2))"
    ),
    "at other values": (
        "X = R('X', Normal(x, r)); m = d.let('m', E(X**2)); C(m.at({x: 2*k}), 4*k**2 + r**2)"
    ),
    "behind a name": ("X = R('X', Normal(x, r)); W = d.let('W', 3*X + 1); C(V(W), 9*r**2)"),
    "two sigma": ("X = R('X', Normal(x, r)); C(probability(Abs(X - x) < 2*r), 2*Phi(2) - 1)"),
}
