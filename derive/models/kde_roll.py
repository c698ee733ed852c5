"""KDE ROLL: 1 - TPR at a fixed FPR, with each class's CDF smoothed by a logistic kernel."""

from sympy import Interval, Mul, Pow, Rational, S, oo, pi, sqrt

from derive import Derivation, partial, sigmoid

d = Derivation("kde_roll", strict=True)

POSITIVE = Interval.open(0, oo)

batch = d.batch("B", tex=r"\mathcal{B}")
s = batch.column("scores", tex="s", note="Higher means positive.")
y = batch.labels("labels", tex="y", coding=(0, 1))
negatives, positives = batch.where(y, -1), batch.where(y, +1)
alpha = d.given("fpr", Interval.open(0, 1), tex=r"\alpha", note="The false-positive rate.")
h0 = d.given("bandwidth0", POSITIVE, tex="h_0", note="The kernel's scale for the negatives.")
h1 = d.given("bandwidth1", POSITIVE, tex="h_1", note="The kernel's scale for the positives.")
t = d.given("t")

d.text(
    """KDE ROLL assumes no shape for the scores {scores}. It smooths each class's empirical CDF
    with the logistic function, at a bandwidth that is held constant:""",
    heading="Forward pass.",
)
cdf0 = d.let("cdf0", negatives.mean(sigmoid((t - s) / h0)), tex=r"\hat{F}_0(#1)", args=[t])
cdf1 = d.let("cdf1", positives.mean(sigmoid((t - s) / h1)), tex=r"\hat{F}_1(#1)", args=[t])
d.text("The first rises strictly from 0 to 1, so exactly one threshold {tau} satisfies")
tau = d.root("tau", t, cdf0, 1 - alpha)
d.text("and the loss is the smoothed fraction of the positives below it:")
roll = d.let("roll", cdf1(tau), tex=r"\mathcal{L}_{\text{ROLL-TPR@FPR}}^{\text{KDE}}")

d.text("The smoothed densities are", heading="Gradient derivation.")
density0 = d.diff("density0", cdf0, t, tex=r"\hat{g}_0(#1)", args=[t])
density1 = d.diff("density1", cdf1, t, tex=r"\hat{g}_1(#1)", args=[t])
d.text(
    """The threshold has no closed form, but {@tau} holds for all scores. By the implicit function
    theorem, a negative's score moves the threshold by"""
)
d.diff("dtau_ds", tau, s, within=negatives)
d.text("These weights add up to one, as a common shift of the scores requires:")
d.claim("weights_sum_to_one", negatives.sum(partial(tau, s)), 1)
d.text("A positive's score enters {@roll} directly, and a negative's through the threshold:")
roll_grad = d.diff("roll_grad", roll, s)

d.text(
    """The area over the ROC curve has no closed form either. It is estimated by the mean loss at
    {points} equally spaced rates, usually 99:""",
    heading="The 99-point average.",
)
points = d.given("points", S.Naturals, tex="K", default=99, note="The number of rates.")
grid = d.grid("l", points)
alpha_l = d.let("rate", grid.index / (points + 1), tex=r"\alpha_@")
aoc_grid = d.let(
    "aoc_grid",
    grid.mean(roll.at({alpha: alpha_l})),
    tex=r"\mathcal{L}_{\text{grid}}",
)
d.text("Its gradient is the mean of {@roll_grad} over the same rates:")
aoc_grid_grad = d.diff(
    "aoc_grid_grad", aoc_grid, s, layout=grid.mean(partial(roll.at({alpha: alpha_l}), s))
)

d.text("From each class's mean and standard deviation,", heading="Bandwidths.")
sigma_floor = d.given(
    "sigma_floor",
    Interval(0, oo),
    default=0,
    note="Each class's standard deviation is taken to be at least this.",
)
spread = {"domain": POSITIVE, "floor": sigma_floor}
mu0 = d.let("mu0", negatives.mean(s))
sigma0 = d.let("sigma0", sqrt(negatives.mean((s - mu0) ** 2)), **spread)
mu1 = d.let("mu1", positives.mean(s))
sigma1 = d.let("sigma1", sqrt(positives.mean((s - mu1) ** 2)), **spread)
d.text(
    """Silverman's rule for normal data gives a starting choice, here divided by the standard
    deviation of the logistic kernel:"""
)
bandwidths = []
for k, (sigma, members) in enumerate(((sigma0, negatives), (sigma1, positives))):
    shrinkage = Pow(4 / (3 * members.size), Rational(1, 5), evaluate=False)
    rule = Mul(sqrt(3) * sigma / pi, shrinkage, evaluate=False)
    bandwidths.append(d.let(f"h{k}", rule, tex=rf"\hat{{h}}_{k}"))

d.export(
    "threshold",
    [s, y, alpha, h0, h1],
    [tau],
    note="The score that gives this false-positive rate.",
    requires=[positives],
)
d.export(
    "roll_loss_and_grad",
    [s, y, alpha, h0, h1],
    [roll, roll_grad],
    note="1 - TPR at a fixed false-positive rate.",
)
d.export(
    "aoc_grid_loss_and_grad",
    [s, y, h0, h1, points],
    [aoc_grid, aoc_grid_grad],
    note="The mean of `roll_loss` at equally spaced false-positive rates.",
)
d.export(
    "silverman_bandwidths",
    [s, y],
    bandwidths,
    note="A starting choice of bandwidths. The losses treat them as constants.",
    constant=True,
)
