"""Users' losses of columns: several trained arguments, a trained number, and two batches."""

from sympy import Abs, Interval, Piecewise, exp, log, oo

from derive import Derivation, dot, sigmoid

d = Derivation("columns")
batch, fakes = d.batch("B"), d.batch("F", index="m", size="M")
positive = Interval.open(0, oo)

won, lost, beta = batch.column("won"), batch.column("lost"), d.given("beta", positive)
preference = d.let("preference", -batch.mean(log(sigmoid(beta * (won - lost)))))
d.export("preference_loss", [won, lost, beta], [preference], wrt=[won, lost, beta])

# No wrt: the second gradient comes from an export of its own.
mean, log_var, target = (batch.column(name) for name in ("mean", "log_var", "target"))
heads = d.let("heads", batch.mean(log_var + (target - mean) ** 2 * exp(-log_var)) / 2)
d.export("heads_loss", [mean, log_var, target], [heads])
d.export("spread_slope", [target, log_var, mean], [d.diff("in_log_var", heads, log_var)])

kl = d.let("kl", (exp(log_var) + mean**2 - 1 - log_var) / 2)
d.export("divergence", [mean, log_var], [kl], wrt=[mean, log_var])

w, bias, rows, labels = d.vector("w"), d.given("bias"), batch.rows("X"), batch.labels("labels")
linear = d.let("linear", -batch.mean(log(sigmoid(labels * (dot(w, rows) + bias)))))
d.export("linear_loss", [w, bias, rows, labels], [linear])
d.export("bias_slope", [w, bias, rows, labels], [d.diff("in_bias", linear, bias)])

made = fakes.column("made")
critic = d.let("critic", (batch.mean(mean) - fakes.mean(made)) ** 2 + fakes.mean(made**2))
d.export("critic_loss", [mean, made], [critic], wrt=[mean, made])


def boosted(name, loss, arguments):
    gradient = d.diff(f"{name}_grad", loss, mean)
    d.export(f"{name}_loss_and_grad", arguments, [loss, gradient])
    d.export(f"{name}_loss_hessian_diag", arguments, [d.diff(f"{name}_bend", gradient, mean)])


claims, p = batch.column("claims", Interval(0, oo)), d.given("power", Interval.open(1, 2))
terms = exp((2 - p) * mean) / (2 - p) - claims * exp((1 - p) * mean) / (1 - p)
boosted("tweedie", d.let("tweedie", batch.mean(terms)), [mean, claims, p])

error = Abs(mean - target)
terms = Piecewise((error**2 / 2, error <= 1), (error - 0.5, True))
boosted("huber", d.let("huber", batch.sum(terms)), [mean, target])
