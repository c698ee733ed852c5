"""Gaussian ROLL: 1 - TPR at a fixed FPR, with each class's scores modelled as normal."""

from sympy import Integral, Interval, Rational, S, erf, erfinv, exp, log, oo, pi, sqrt

from derive import (
    Antiderivative,
    Derivation,
    Differentiate,
    Phi,
    Phi_inv,
    Reflect,
    Substitute,
    Using,
    dot,
    partial,
    phi,
)

d = Derivation("gaussian_roll", strict=True)

POSITIVE, RATE = Interval.open(0, oo), Interval.open(0, 1)

batch = d.batch("B", tex=r"\mathcal{B}", member=r"\mathbf{x}_@")
s = batch.column("scores", tex=r"f_\theta(\mathbf{x}_@)", note="Higher means positive.")
y = batch.labels("labels", tex="y", coding=(0, 1))
negatives, positives = batch.where(y, -1), batch.where(y, +1)
n0, n1 = negatives.size, positives.size
alpha = d.given("fpr", RATE, tex=r"\alpha", note="The false-positive rate.")
sigma_floor = d.given(
    "sigma_floor",
    Interval(0, oo),
    default=0,
    note="Each class's standard deviation is taken to be at least this.",
)
x, t, v, mu = d.given("x"), d.given("t"), d.given("v"), d.given("mu")
sigma, p = d.given("sigma", POSITIVE), d.given("p", RATE)

d.text(
    """Gaussian ROLL replaces the scores of each class by a normal distribution, and reads the
    ROC curve off the two fits. The model for one class is the density""",
    heading="Forward pass.",
)
density = d.let(
    "density",
    exp(-((x - mu) ** 2) / (2 * sigma**2)) / (sigma * sqrt(2 * pi)),
    tex="g(#1)",
    args=[x],
)

d.text("and the likelihood of that class's scores is largest at")
likelihood0, likelihood1 = negatives.product(density(s)), positives.product(density(s))
mu0 = d.argmax("mu0", mu, likelihood0, [mu, sigma])
sigma0 = d.argmax("sigma0", sigma, likelihood0, [mu, sigma], floor=sigma_floor)
mu1 = d.argmax("mu1", mu, likelihood1, [mu, sigma])
sigma1 = d.argmax("sigma1", sigma, likelihood1, [mu, sigma], floor=sigma_floor)
class0, class1 = {mu: mu0, sigma: sigma0}, {mu: mu1, sigma: sigma1}

d.text("Integrating the density gives the CDF, and inverting that gives the quantile function,")
cdf = d.let(
    "cdf",
    Integral(density(t), (t, -oo, x)),
    by=[Substitute(t, mu + sigma * v, v, -oo, (x - mu) / sigma), Antiderivative()],
    tex="F(#1)",
    args=[x],
    layout=(1 + erf((x - mu) / (sigma * sqrt(2)))) / 2,
)
quantile = d.root(
    "quantile",
    x,
    cdf,
    p,
    tex="F^{-1}(#1)",
    args=[p],
    layout=mu + sigma * sqrt(2) * erfinv(2 * p - 1),
    steps=False,
)

d.text("in which ierf is the inverse of the error function:")
bell_area = Integral(2 * exp(-(t**2)) / sqrt(pi), (t, 0, x))
d.claim("error_function", bell_area, erf(x), by=[Antiderivative(erf(t))], steps=False)
d.text("Each class's fit is put into these:")
cdf0 = d.let("cdf0", cdf.at(class0), tex=r"\hat{F}_0(#1)", args=[x])
cdf1 = d.let("cdf1", cdf.at(class1), tex=r"\hat{F}_1(#1)", args=[x])
quantile0 = d.let("quantile0", quantile.at(class0), tex=r"\hat{F}_0^{-1}(#1)", args=[p])
quantile1 = d.let("quantile1", quantile.at(class1), tex=r"\hat{F}_1^{-1}(#1)", args=[p])

d.text(
    """The threshold {tau} is the score that a fraction {fpr} of the negatives exceed, and the
    loss is the fraction of the positives that fall short of it:"""
)
tau = d.let("tau", quantile0(1 - alpha))
roll = d.let(
    "roll",
    cdf1(tau),
    tex=r"\mathcal{L}_{\text{ROLL-TPR@FPR}}^{\text{GAUSSIAN}}",
    label="eq:roll-tpr-at-fpr-gaussian",
)
d.text("As a check, the density of class 0,")
density0 = d.diff("density0", cdf0, x, tex=r"\hat{g}_0(#1)", args=[x])
d.text("has exactly the mass {fpr} beyond the threshold:")
d.claim(
    "tail_is_fpr",
    Integral(density0(t), (t, tau, oo)),
    alpha,
    by=[Antiderivative(Phi((t - mu0) / sigma0))],
)

d.text(
    """The area over the ROC curve (AOC) is the mean of {@roll} over all false-positive rates. It
    has a closed form in the standard normal CDF and density,""",
    heading="Closed-form AOC.",
)
d.claim("standard_cdf", Phi(x), (1 + erf(x / sqrt(2))) / 2)
d.claim("standard_density", phi(x), exp(-(x**2) / 2) / sqrt(2 * pi))
d.text("as follows. Put")
a = d.let("a", (mu0 - mu1) / sigma1)
b = d.let("b", sigma0 / sigma1, domain=S.Reals)
c = d.let("c", sqrt(1 + b**2))
u = d.let("u", Phi_inv(1 - alpha))
d.text("and take {u} as the variable of integration:")
area = d.let(
    "area",
    Integral(roll, (alpha, 0, 1)),
    by=[Substitute(alpha, 1 - Phi(u), u, -oo, oo)],
    tex=r"\mathcal{L}_{\text{AOC}}",
)
d.text("For any {a} and {b},")
bell = phi(a / c) * Phi(c * u + a * b / c) / c  # an antiderivative of phi(a + b u) phi(u)
identity = d.claim(
    "identity",
    Integral(Phi(a + b * u) * phi(u), (u, -oo, oo)),
    Phi(a / sqrt(1 + b**2)),
    for_all=[a, b],
    by=[
        Differentiate(
            a, 0, slope=[Antiderivative(bell)], start=[Reflect(), Antiderivative(Phi(u) / 2)]
        )
    ],
    steps=False,
)
d.example(identity, {a: -20, b: 1})
d.text(
    """Both sides equal one half when {a} is zero, by symmetry, and they have the same derivative
    in {a}. It follows that"""
)
aoc = d.let(
    "aoc",
    area,
    by=[Using(identity), Phi((mu0 - mu1) / sqrt(sigma0**2 + sigma1**2))],
    tex=r"\mathcal{L}_{\text{AOC}}^{\text{Gaussian}}",
    label="eq:gauss-aoc-closed-form",
)
for equation in (area, aoc):  # an AOC of about 1e-40
    d.example(
        equation, {s: [-1, 0.25, 1, 12.375, 12.875, 13.375, 13.75], y: [-1, -1, -1, 1, 1, 1, 1]}
    )

d.text(
    """A positive's score moves only the fit of class 1. A negative's score moves only the
    threshold. So the gradient of {@roll} has the structure""",
    heading="Gradient derivation.",
)
d.claim(
    "gradient_structure",
    partial(roll, s),
    y.cases(partial(cdf1(tau), s), partial(cdf1(tau), tau) * partial(tau, s)),
)
d.text("and in both classes the fit responds to a member's score by")
d.diff("dmu0_ds", mu0, s, within=negatives)
d.diff("dsigma0_ds", sigma0, s, within=negatives)
d.diff("dmu1_ds", mu1, s, within=positives)
d.diff("dsigma1_ds", sigma1, s, within=positives)

d.text("The loss depends on the parameters of class 1 through", heading="Case of a positive.")
d.diff("dloss_dmu1", cdf1(tau), mu1)
d.diff("dloss_dsigma1", cdf1(tau), sigma1)
d.text("and the two paths add up to")
d.diff("grad_positive", cdf1(tau), s, within=positives, label="eq:gauss-grad-y1")

d.text(
    "The loss changes with the threshold at the rate of class 1's density there,",
    heading="Case of a negative.",
)
d.diff("dloss_dtau", cdf1(tau), tau)
d.text("while the threshold follows the fit of class 0,")
d.diff("dtau_dmu0", tau, mu0)
d.diff("dtau_dsigma0", tau, sigma0, layout=(tau - mu0) / sigma0)
d.text("and hence the score:")
d.diff("dtau_ds", tau, s, within=negatives)
d.text("The product of {@dloss_dtau} and {@dtau_ds} is")
d.diff("grad_negative", cdf1(tau), s, within=negatives, label="eq:gauss-grad-y0")
d.text("Putting {@grad_positive} and {@grad_negative} into {@gradient_structure} gives")
roll_grad = d.diff("roll_grad", roll, s, label="eq:gauss-grad-combined")

d.text(
    """Once the classes are far apart, {@roll} and its gradient underflow. The logarithm has the
    same minimisers and keeps a usable gradient. With the standardised threshold and scores""",
    heading="The log loss.",
)
z = d.let("z", (tau - mu1) / sigma1)
r0 = d.let("r0", (s - mu0) / sigma0, tex="r_{0,@}")
r1 = d.let("r1", (s - mu1) / sigma1, tex="r_{1,@}")
d.text("the chain rule gives")
z_grad = d.diff("z_grad", z, s, steps=False)
d.text("and so")
log_roll = d.let("log_roll", log(roll), tex=r"\mathcal{L}_{\text{log}}")
log_roll_grad = d.diff("log_roll_grad", log_roll, s, layout=phi(z) / Phi(z) * z_grad)

d.text("Write {@aoc} as the standard normal CDF of {m}, where", heading="Gradient of the AOC.")
rho = d.let("rho", sqrt(sigma0**2 + sigma1**2))
m = d.let("m", (mu0 - mu1) / rho)
d.text("Then")
m_grad = d.diff("m_grad", m, s, steps=False)
aoc_grad = d.diff("aoc_grad", aoc, s, steps=False)

d.text(
    """Where no closed form exists, the AOC is estimated by the mean loss at {points} equally
    spaced rates, usually 99. Here that means""",
    heading="The 99-point average.",
)
points = d.given("points", S.Naturals, tex="K", default=99, note="The number of rates.")
grid = d.grid("l", points)
alpha_l = d.let("rate", grid.index / (points + 1), tex=r"\alpha_@")
u_l = d.let("u_grid", Phi_inv(1 - alpha_l), tex="u_@")
z_l = d.let("z_grid", (mu0 - mu1 + sigma0 * u_l) / sigma1, tex="z_@")
d.text("and")
aoc_grid = d.let(
    "aoc_grid",
    grid.mean(roll.at({alpha: alpha_l})),
    by=[grid.mean(Phi(z_l))],
    tex=r"\mathcal{L}_{\text{grid}}",
)
aoc_grid_grad = d.diff("aoc_grid_grad", aoc_grid, s, steps=False)
d.text(
    """The grid leaves out the smallest rates, where a good classifier has most of its area. Table
    {@grid_error} shows how much that costs."""
)
d.table(
    "grid_error",
    {
        "AUC": 1 - aoc,
        "Closed form": aoc,
        "99-point average": aoc_grid,
        "Difference (%)": 100 * (aoc_grid / aoc - 1),
    },
    [
        {mu0: 0, mu1: sqrt(2) * Phi_inv(Rational(auc)), sigma0: 1, sigma1: 1, points: 99}
        for auc in ("0.6", "0.75", "0.9", "0.99", "0.999", "0.9999")
    ],
    caption="The AOC in closed form and as a 99-point average, for classes of equal variance.",
)

d.text(
    """The other way to fix an operating point is to accept a fraction {tpr} of the positives and
    count the negatives that pass:""",
    heading="FPR at a fixed TPR.",
)
beta = d.given("tpr", RATE, tex=r"\beta", note="The true-positive rate.")
z_beta = d.let("z_beta", (mu0 - quantile1(1 - beta)) / sigma0, tex=r"z_\beta")
fpr_at_tpr = d.let(
    "fpr_at_tpr",
    1 - cdf0(quantile1(1 - beta)),
    by=[Phi(z_beta)],
    tex=r"\mathcal{L}_{\text{ROLL-FPR@TPR}}^{\text{GAUSSIAN}}",
)
d.text("This is {@roll} with the scores negated and the classes swapped,")
d.claim("mirror", fpr_at_tpr, roll.at({s: -s, y: -y, alpha: 1 - beta}))
d.text("and its gradient is")
fpr_at_tpr_grad = d.diff("fpr_at_tpr_grad", fpr_at_tpr, s, steps=False)

d.text(
    "Often only the rates from {fpr_min} to {fpr_max} matter. They correspond to",
    heading="Partial AOC.",
)
low = d.given("fpr_min", Interval.Ropen(0, 1), tex=r"\alpha_{\min}", note="The lowest rate.")
high = d.given("fpr_max", Interval.Lopen(low, 1), tex=r"\alpha_{\max}", note="The highest rate.")
u_low = d.let("u_low", Phi_inv(1 - high), tex="u_{-}")
u_high = d.let("u_high", Phi_inv(1 - low), tex="u_{+}")
d.text("The mean loss over that range is a ratio of normal probabilities, one of them bivariate:")
band = d.let("band", Integral(Phi(a + b * u) * phi(u), (u, u_low, u_high)), tex="J")
partial_aoc = d.let(
    "partial_aoc",
    Integral(roll, (alpha, low, high)) / (high - low),
    by=[Substitute(alpha, 1 - Phi(u), u, u_low, u_high), band / (Phi(u_high) - Phi(u_low))],
    tex=r"\mathcal{L}_{\text{pAOC}}",
)
d.text("Over all rates it is the AOC:")
d.claim("full_range", partial_aoc.at({low: 0, high: 1}), aoc, by=[Using(identity)])
d.text("{band} has no closed form, but its derivatives do. With")
v_low = d.let("v_low", c * u_low + a * b / c, tex="v_{-}")
v_high = d.let("v_high", c * u_high + a * b / c, tex="v_{+}")
d.text("they are")
band_a = d.diff(
    "dband_da", band, a, by=[Antiderivative(bell), phi(a / c) * (Phi(v_high) - Phi(v_low)) / c]
)
band_b = d.diff(
    "dband_db",
    band,
    b,
    by=[
        Antiderivative(-(a * b * bell + phi(a / c) * phi(c * u + a * b / c)) / c**2),
        -(a * b * band_a + phi(a / c) * (phi(v_high) - phi(v_low))) / c**2,
    ],
)
d.text("and the gradient follows:")
partial_aoc_grad = d.diff("partial_aoc_grad", partial_aoc, s, steps=False)

d.text(
    """The Hessians of {@roll} and {@aoc} are diagonal plus low rank, so their diagonals and their
    products with a vector cost no more than a gradient. Both are indefinite. The diagonals rest
    on""",
    heading="Second derivatives.",
)
z_bend = d.diff(
    "z_bend",
    z_grad,
    s,
    layout=y.cases(
        (2 * r1 + z * (3 * r1**2 + 1 - n1)) / (n1 * sigma1) ** 2,
        u * (n0 - 1 - r0**2) / (n0**2 * sigma0 * sigma1),
    ),
    steps=False,
)
gap0, gap1 = (s - mu0) / rho, (s - mu1) / rho
d.diff(
    "m_bend",
    m_grad,
    s,
    layout=y.cases(
        (m * (3 * gap1**2 + 1 - n1) + 2 * gap1) / (n1 * rho) ** 2,
        (m * (3 * gap0**2 + 1 - n0) - 2 * gap0) / (n0 * rho) ** 2,
    ),
    steps=False,
)
d.text("and are")
roll_diag = d.diff("roll_hessian_diag", roll_grad, s)
aoc_diag = d.diff("aoc_hessian_diag", aoc_grad, s)

vector = batch.column("vector", tex=r"\nu", note="The vector that the Hessian multiplies.")
d.text(
    """For a vector with entries {vector}, a subscript on the derivative sign means the derivative
    along that vector: the rate of change as every score moves by its own entry. For example,"""
)
d.claim("directional", partial(z, s, vector), batch.sum(vector * z_grad))
d.text("and the same derivative of a gradient is the Hessian times the vector:")
roll_hvp = d.diff(
    "roll_hvp",
    roll_grad,
    s,
    along=vector,
    layout=phi(z) * (partial(z_grad, s, vector) - z * partial(z, s, vector) * z_grad),
)
aoc_hvp = d.diff(
    "aoc_hvp",
    aoc_grad,
    s,
    along=vector,
    layout=phi(m) * (partial(m_grad, s, vector) - m * partial(m, s, vector) * m_grad),
)

d.text(
    "Let the scores be linear in the features, with weights {w}. The class means of the features",
    heading="The linear model.",
)
w = d.vector("w", tex=r"\mathbf{w}")
features = batch.rows("X", tex=r"\mathbf{x}")
signal = dot(w, features)
linear = {s: signal}
mean0 = d.let("mean0", negatives.mean(features), tex=r"\mathbf{m}_0")
mean1 = d.let("mean1", positives.mean(features), tex=r"\mathbf{m}_1")
d.text("and their covariances, applied to the weights,")
scatter0 = d.let(
    "scatter0",
    negatives.mean((features - mean0) * (signal - negatives.mean(signal))),
    tex=r"\Sigma_0\mathbf{w}",
)
scatter1 = d.let(
    "scatter1",
    positives.mean((features - mean1) * (signal - positives.mean(signal))),
    tex=r"\Sigma_1\mathbf{w}",
)
d.text("determine the best direction. As functions of the weights, and for any {scale}, let")
scale = d.given("scale", tex=r"\lambda")
linear_aoc = d.let("linear_aoc", aoc.at(linear), tex=r"A(\mathbf{w})")
quadratic = rho.at(linear) ** 2 / 2 - scale * (positives.mean(signal) - negatives.mean(signal))
fisher = d.let("fisher", quadratic, tex=r"Q(\mathbf{w})")
d.text("Then")
d.claim("fisher_gradient", partial(fisher, w), scatter0 + scatter1 - scale * (mean1 - mean0))
d.text("and the gradient of the AOC can be written in terms of that one:")
d.claim(
    "linear_gradient",
    partial(linear_aoc, w),
    phi(m) / rho**3 * ((mu1 - mu0) * partial(fisher, w) - partial(fisher, w, w) * (mean1 - mean0)),
    at=linear,
)
d.text(
    """Both terms vanish where {@fisher_gradient} does. So the AOC is stationary along Fisher's
    direction: the inverse of the summed covariances, applied to the difference of the means."""
)

d.export("fit", [s, y], [mu0, sigma0, mu1, sigma1], note="Each class's maximum-likelihood normal.")
d.export(
    "threshold",
    [s, y, alpha],
    [tau],
    note="The score that gives this false-positive rate.",
    requires=[sigma1],
)
d.export(
    "roll_loss_and_grad",
    [s, y, alpha],
    [roll, roll_grad],
    note="1 - TPR at a fixed false-positive rate.",
)
d.export(
    "log_roll_loss_and_grad",
    [s, y, alpha],
    [log_roll, log_roll_grad],
    note="The logarithm of `roll_loss`, whose gradient survives where that loss underflows.",
)
d.export("aoc_loss_and_grad", [s, y], [aoc, aoc_grad], note="The area over the ROC curve.")
d.export(
    "aoc_grid_loss_and_grad",
    [s, y, points],
    [aoc_grid, aoc_grid_grad],
    note="The mean of `roll_loss` at equally spaced false-positive rates.",
)
d.export(
    "fpr_at_tpr_loss_and_grad",
    [s, y, beta],
    [fpr_at_tpr, fpr_at_tpr_grad],
    note="The false-positive rate at a fixed true-positive rate.",
)
d.export(
    "partial_aoc_loss_and_grad",
    [s, y, low, high],
    [partial_aoc, partial_aoc_grad],
    note="The mean of `roll_loss` over a range of false-positive rates.",
)
for name, inputs, diagonal, product in (
    ("roll_loss", [s, y, alpha], roll_diag, roll_hvp),
    ("aoc_loss", [s, y], aoc_diag, aoc_hvp),
):
    d.export(
        f"{name}_hessian_diag",
        inputs,
        [diagonal],
        note=f"The diagonal of the Hessian of `{name}`. Its entries can be negative.",
    )
    d.export(
        f"{name}_hvp",
        [*inputs, vector],
        [product],
        note=f"The Hessian of `{name}`, which is indefinite, times a vector.",
    )
