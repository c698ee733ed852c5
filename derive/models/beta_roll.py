"""Beta ROLL: 1 - TPR at a fixed FPR, with each class's probabilities modelled as Beta."""

from sympy import Interval, S, beta, betainc_regularized, log, oo

from derive import Derivation, partial, sigmoid

d = Derivation("beta_roll", strict=True)

POSITIVE, RATE = Interval.open(0, oo), Interval.open(0, 1)
SHAPE = Interval(1e-9, 1e100)  # what the incomplete beta function is computed for

batch = d.batch("B", tex=r"\mathcal{B}")
s = batch.column("scores", tex="s", note="Logits. Higher means positive.")
y = batch.labels("labels", tex="y", coding=(0, 1))
negatives, positives = batch.where(y, -1), batch.where(y, +1)
alpha = d.given("fpr", RATE, tex=r"\alpha", note="The false-positive rate.")
cov_floor = d.given(
    "cov_floor",
    Interval(0, oo),
    default=0,
    note="Each class's covariance of score and probability is taken to be at least this.",
)
u, t = d.given("u", RATE), d.given("t")
a, b = d.given("a", POSITIVE), d.given("b", POSITIVE)

d.text(
    """Beta ROLL turns each score {scores} into a probability with the logistic function,""",
    heading="Forward pass.",
)
x = d.let("x", sigmoid(s))
d.text("and models the probabilities of each class by a Beta distribution, with the density")
density = d.let("density", u ** (a - 1) * (1 - u) ** (b - 1) / beta(a, b), tex="g(#1)", args=[u])
d.text(
    """Its maximum-likelihood shapes have no closed form. Those used here follow from the two
    identities"""
)
weighted = u * (1 - u) * density
d.claim("mean_identity", partial(weighted, u), (a - (a + b) * u) * density, steps=False)
logit = log(u) - log(1 - u)
d.claim(
    "covariance_identity",
    partial(weighted * logit, u),
    (1 + (a - (a + b) * u) * logit) * density,
    steps=False,
)
d.text(
    """Both left sides integrate to 0 over the unit interval. So the mean is {a} over the sum of the
    shapes, and the covariance of a probability and its logit is 1 over that sum. Each class's own
    moments then give its shapes:"""
)
covariances, fits = [], []
for k, members in enumerate((negatives, positives)):
    mu = d.let(f"mu{k}", members.mean(s))
    mean = d.let(f"mean{k}", members.mean(x), tex=rf"\bar{{x}}_{k}")
    product = members.mean((x - mean) * (s - mu))
    cov = d.let(f"cov{k}", product, tex=f"c_{k}", domain=POSITIVE, floor=cov_floor)
    shapes = {f"a{k}": mean / cov, f"b{k}": members.mean(1 - x) / cov}
    covariances.append(cov)
    fits.append([d.let(name, shape, domain=SHAPE) for name, shape in shapes.items()])
(a0, b0), (a1, b1) = fits

d.text(
    """A covariance is positive unless its class is constant. A class that is nearly so is refused
    too, since rounding its shapes would swamp the gradient. The measure of that is close to the
    variance of its scores:"""
)
spreads = [
    d.let(f"spread{k}", 1 / first + 1 / second, tex=f"v_{k}", domain=Interval(1e-7, oo))
    for k, (first, second) in enumerate(fits)
]

d.text("On the scale of the scores, the fitted CDFs are regularised incomplete beta functions:")
cdf0 = d.let("cdf0", betainc_regularized(a0, b0, 0, sigmoid(t)), tex=r"\hat{F}_0(#1)", args=[t])
cdf1 = d.let("cdf1", betainc_regularized(a1, b1, 0, sigmoid(t)), tex=r"\hat{F}_1(#1)", args=[t])
d.text("The threshold {tau} is the score that a fraction {fpr} of the negatives exceed,")
tau = d.root("tau", t, cdf0, 1 - alpha)
d.text("and the loss is the fraction of the positives that fall short of it:")
roll = d.let(
    "roll",
    betainc_regularized(a1, b1, 0, sigmoid(tau)),
    tex=r"\mathcal{L}_{\text{ROLL-TPR@FPR}}^{\text{BETA}}",
)

d.text("A score moves the covariance and shapes of its class:", heading="Gradient derivation.")
moves = {}
for k, members in enumerate((negatives, positives)):
    cov = covariances[k]
    dcov = d.diff(f"dcov{k}_ds", cov, s, within=members)
    for shape, sign in zip(fits[k], (1, -1), strict=True):
        layout = (sign * x * (1 - x) / members.size - shape * dcov) / cov
        moves[shape] = d.diff(f"d{shape.name}_ds", shape, s, within=members, layout=layout)

d.text("The fitted densities, on the scale of the scores, are")
density0, density1 = (
    d.diff(
        f"density{k}",
        cdf,
        t,
        tex=rf"\hat{{g}}_{k}(#1)",
        args=[t],
        layout=sigmoid(t) ** first * (1 - sigmoid(t)) ** second / beta(first, second),
    )
    for k, (cdf, (first, second)) in enumerate(zip((cdf0, cdf1), fits, strict=True))
)
d.text(
    """The incomplete beta function's derivatives in its shapes have no closed form, and are marked
    by the shape's place. The negatives' shapes enter {@roll} through the threshold,"""
)
slopes = {}
for shape in (a0, b0):
    rise = d.diff(f"dcdf0_d{shape.name}", cdf0, shape, tex=rf"D_{shape.name[0]}(#1)", args=[t])
    slopes[shape] = d.diff(f"dtau_d{shape.name}", tau, shape, layout=-rise(tau) / density0(tau))
d.text("and the positives' directly:")
slopes |= {shape: d.diff(f"droll_d{shape.name}", roll, shape) for shape in (a1, b1)}
d.text("The chain rule joins these:")
through0, through1 = (sum(slopes[shape] * moves[shape] for shape in fit) for fit in fits)
roll_grad = d.diff("roll_grad", roll, s, layout=y.cases(through1, density1(tau) * through0))

d.text(
    """The area over the ROC curve has no closed form. It is estimated by the mean loss at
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
    layout=grid.mean(roll.at({alpha: alpha_l})),
)
d.text("Its gradient is the mean of {@roll_grad} over the same rates:")
aoc_grid_grad = d.diff(
    "aoc_grid_grad", aoc_grid, s, layout=grid.mean(partial(roll.at({alpha: alpha_l}), s))
)

d.export("fit", [s, y], [a0, b0, a1, b1], note="The shapes of each class's Beta distribution.")
d.export(
    "threshold",
    [s, y, alpha],
    [tau],
    note="The score that gives this false-positive rate.",
    requires=[positives, spreads[0]],
)
d.export(
    "roll_loss_and_grad",
    [s, y, alpha],
    [roll, roll_grad],
    note="1 - TPR at a fixed false-positive rate.",
    requires=spreads,
)
d.export(
    "aoc_grid_loss_and_grad",
    [s, y, points],
    [aoc_grid, aoc_grid_grad],
    note="The mean of `roll_loss` at equally spaced false-positive rates.",
    requires=spreads,
)
