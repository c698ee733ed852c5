"""Logistic regression, from the logistic function to the Hessian of the in-sample error."""

from sympy import Interval, Limit, exp, log, oo, sign, tanh

from derive import Derivation, dot, partial, sigmoid

d = Derivation("logistic_regression", strict=True)

s = d.given("s")
w = d.vector("w", tex=r"\mathbf{w}", note="The weights. There is no implicit intercept.")
data = d.batch("D", index="n", size="N")
x = data.rows("X", tex=r"\mathbf{x}", note="The features.")
y = data.labels("labels", tex="y")
score = data.column("scores", tex="s", note="Log-odds of the positive class.")
N = data.size

d.text(
    "A probability has to stay between 0 and 1, so a real signal {s} is passed through",
    heading="The logistic function.",
)
theta = d.let(
    "theta",
    exp(s) / (1 + exp(s)),
    by=[sigmoid(s)],
    tex=r"\theta(#1)",
    args=[s],
    layout=1 / (1 + exp(-s)),
    steps=False,
)
d.text("It never reaches either bound, but comes as close as one likes:")
d.claim("above_zero", theta, 0, relation=">")
d.claim("below_one", theta, 1, relation="<")
d.claim("limit_below", Limit(theta, s, -oo), 0)
d.claim("limit_above", Limit(theta, s, oo), 1)
d.text("Negating the signal gives the other outcome's probability, and that shortens the slope:")
d.claim("symmetry", 1 - theta, theta(-s))
d.claim("slope", partial(exp(s) / (1 + exp(s)), s), theta * theta(-s))
d.text("The hyperbolic tangent is the same curve, stretched and shifted:")
d.claim("tanh_definition", tanh(s), (exp(s) - exp(-s)) / (exp(s) + exp(-s)))
d.claim("tanh_from_theta", tanh(s), 2 * theta(2 * s) - 1)
d.text("It acts as a hard threshold on a large signal, and leaves a small one as it is:")
d.claim("tanh_above", Limit(tanh(s), s, oo), 1)
d.claim("tanh_below", Limit(tanh(s), s, -oo), -1)
d.claim("tanh_near_zero", Limit(tanh(s) / s, s, 0, "+-"), 1)

d.text(
    """Linear regression, linear classification and logistic regression share one signal. The
    first reports it, the second takes its sign, and the third turns it into a probability:""",
    heading="The model.",
)
signal = d.let("signal", dot(w, x), tex=r"h_{\text{lin}}(\mathbf{x}_@)")
decision = d.let("decision", sign(dot(w, x)), tex=r"h_{\text{sign}}(\mathbf{x}_@)")
h = d.let("h", theta(dot(w, x)), tex=r"h(\mathbf{x}_@)")
d.text("By {@symmetry}, one formula gives the probability of either label:")
P = d.let(
    "probability", y.cases(h, 1 - h), by=[theta(y * dot(w, x))], tex=r"P(y_@ \mid \mathbf{x}_@)"
)
d.text("Iverson brackets, which are 1 when their condition holds and 0 otherwise, do the same:")
is_positive, is_negative = y.indicator(+1), y.indicator(-1)
d.claim("iverson_form", P, h**is_positive * (1 - h) ** is_negative)

d.text("For independent samples the likelihood is a product,", heading="Maximum likelihood.")
likelihood = d.let("likelihood", data.product(P), tex=r"L(\mathbf{w})")
d.text("and its logarithm is a sum:")
d.claim("log_likelihood", log(likelihood), data.sum(log(P)))
d.text("Maximising it is therefore the same as minimising the mean of a pointwise error:")
error = d.let(
    "pointwise_error",
    log(1 / P),
    tex=r"e(h(\mathbf{x}_@), y_@)",
    layout=log(1 + exp(-y * dot(w, x))),
)
E_in = d.let(
    "in_sample_error",
    -log(likelihood) / N,
    by=[data.mean(error)],
    tex=r"E_{in}(\mathbf{w})",
    layout=data.mean(log(1 + exp(-y * dot(w, x)))),
)

d.text(
    "The cross-entropy of a fitted probability {q} against an observed one {p} is",
    heading="Cross-entropy.",
)
p = d.given("p", Interval(0, 1), note="The observed probability.")
q = d.given("q", Interval(0, 1), note="The fitted probability.")
H = d.let(
    "cross_entropy", p * log(1 / q) + (1 - p) * log(1 / (1 - q)), tex="H(#1, #2)", args=[p, q]
)
d.text("The in-sample error is its mean, whether the labels are written as signs,")
d.claim(
    "cross_entropy_signs",
    E_in,
    data.mean(is_positive * log(1 / h) + is_negative * log(1 / (1 - h))),
)
d.text("or as zeros and ones:")
target = d.let("target", (1 + y) / 2, tex="t")
d.claim("cross_entropy_bits", E_in, data.mean(H(target, h)))

d.text("The gradient and the Hessian in {w} are", heading="Minimising the error.")
gradient = d.diff("gradient", E_in, w)
hessian = d.diff("hessian", gradient, w)
d.text("Along any direction {v} the second derivative is a mean of terms that are not negative,")
v = d.vector("v", tex=r"\mathbf{v}")
curvature = d.diff("curvature", partial(E_in, w, v), w, along=v)
d.text("so the error is convex, and any stationary point is a global minimum:")
d.claim("convex", curvature, 0, relation=">=")

d.text(
    "For scores {scores} from any model, the same error and its derivatives are",
    heading="Errors of raw scores.",
)
loss = d.let("logistic_loss", data.mean(log(1 + exp(-y * score))), tex=r"E_{\text{log}}")
loss_grad = d.diff("logistic_grad", loss, score)
loss_bend = d.diff("logistic_hessian_diag", loss_grad, score)
d.text("With linear scores this is the in-sample error:")
d.claim("linear_scores", loss.at({score: dot(w, x)}), E_in)
d.text("The obvious alternative measures the squared distance of a hypothesis from the labels,")
d.let("squared_measure", data.mean((h - target) ** 2), tex="E_{in}(h)")
d.text("or, for raw scores,")
squared = d.let("squared_error", data.mean((theta(score) - target) ** 2), tex=r"E_{\text{sq}}")
squared_grad = d.diff("squared_error_grad", squared, score)
d.text("It is not convex. A positive sample with a low score is a witness:")
d.claim(
    "not_convex",
    partial(squared_grad, score),
    0,
    relation="<",
    at={y: 1, score: -log(3)},
)

d.export("sigmoid", [s], [theta], note="The logistic function, elementwise.")
d.export("cross_entropy", [p, q], [H], note="The cross-entropy of two coins, elementwise.")
d.export("signal", [w, x], [signal], note="Linear regression's prediction for each row.")
d.export(
    "classify", [w, x], [decision], note="The sign of each row's signal: -1, +1, or 0 on a tie."
)
d.export("predict_proba", [w, x], [h], note="The probability that each row is positive.")
d.export("logistic_loss_and_grad", [score, y], [loss, loss_grad], note="The logistic loss.")
d.export(
    "logistic_loss_hessian_diag",
    [score, y],
    [loss_bend],
    note="The diagonal of the Hessian of `logistic_loss`, which has no other entries.",
)
d.export(
    "squared_error_loss_and_grad",
    [score, y],
    [squared, squared_grad],
    note="The mean squared error of the predicted probabilities.",
)
d.export(
    "in_sample_error_and_grad", [w, x, y], [E_in, gradient], note="The logistic loss of X @ w."
)
d.export("in_sample_error_hessian", [w, x, y], [hessian], note="The Hessian of the error in w.")
