"""Fisher's direction, as a stationary point of the area over a linear score's ROC curve."""

from sympy import sqrt

from derive import Derivation, Phi, PositiveDefinite, outer, partial

d = Derivation("fisher")

batch, features = d.batch("B"), d.axis("features", index="a", size="D")
X, y = d.array("X", [batch, features]), batch.labels("labels", tex="y", coding=(0, 1))
w = d.array("w", [features])
s = d.let("s", X @ w)

means, covariances, scores, variances = [], [], [], []
for k, members in enumerate([batch.where(y, -1), batch.where(y, +1)]):
    means.append(m := d.let(f"m{k}", members.mean(X), tex=f"m_{k}"))
    covariances.append(d.let(f"Sigma{k}", members.mean(outer(X - m, X - m)), tex=rf"\Sigma_{k}"))
    scores.append(mu := d.let(f"mu{k}", members.mean(s)))
    variances.append(d.let(f"v{k}", members.mean((s - mu) ** 2)))

gap = d.let("gap", means[1] - means[0], tex=r"\Delta")
total = d.let("Sigma", sum(covariances), domain=PositiveDefinite)
aoc = d.let("aoc", Phi(-(w @ gap) / sqrt(w @ total @ w)), tex="A")
d.claim("from_scores", aoc, Phi((scores[0] - scores[1]) / sqrt(sum(variances))))

d.diff("grad", aoc, w)
direction = d.root("direction", w, total @ w, gap, tex="w^*")
d.claim("stationary", partial(aoc, w), 0, at={w: direction})

d.export("fisher_direction", [X, y], [direction])
