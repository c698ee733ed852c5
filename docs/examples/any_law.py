"""ROLL for any law: the threshold is a quantile of one class, and the loss a CDF of the other."""

from sympy import Interval, oo, pi, sqrt

from derive import Derivation, laws

d = Derivation("any_law")

batch = d.batch("B")
s, y = batch.column("scores", tex="s"), batch.labels("labels", tex="y")
fpr = d.given("fpr", Interval.open(0, 1), tex=r"\alpha", note="The false-positive rate.")
nu = d.given("nu", Interval.open(2, oo), note="Student's degrees of freedom.")


def moments(k, members):
    mu = d.let(f"mu{k}", members.mean(s))
    return mu, d.let(f"sigma{k}", sqrt(members.mean((s - mu) ** 2)), domain=Interval.open(0, oo))


def student(mu, sigma):
    return laws.StudentT(nu, mu, sigma * sqrt((nu - 2) / nu))


def logistic(mu, sigma):
    return laws.Logistic(mu, sigma * sqrt(3) / pi)


def roll(law):
    """`law` gives the member of a family that has a class's mean and standard deviation."""
    name = law.__name__
    tau = d.let(f"{name}_tau", law(*negatives).quantile(1 - fpr), tex=rf"\tau_\text{{{name}}}")
    return d.let(name, law(*positives).cdf(tau), tex=rf"\mathcal{{L}}_\text{{{name}}}")


negatives, positives = moments(0, batch.where(y, -1)), moments(1, batch.where(y, +1))
d.export("student_loss", [s, y, fpr, nu], [roll(student)], wrt=[s, nu])
d.export("logistic_loss", [s, y, fpr], [roll(logistic)])
