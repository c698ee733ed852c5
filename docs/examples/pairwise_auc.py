"""Three smooth counts of the pairs in which a negative sample outscores a positive one."""

from sympy import Max

from derive import Derivation, sigmoid

d = Derivation("pairwise_auc")

batch = d.batch("B")
other = batch.twin(index="j")
s = batch.column("scores", tex="s")
y = batch.labels("labels", tex="y")
positives, negatives = batch.where(y, +1), other.where(y, -1)

gap = d.let("gap", s[other] - s, tex=r"\Delta", note="How far sample j is ahead of sample i.")
penalties = {
    "sigmoid": sigmoid(gap),  # every pair is visited, a block at a time
    "square": (1 + gap) ** 2,  # it factors, so it costs O(n)
    "hinge": Max(0, 1 + gap) ** 2,  # it factors on each side of an order: O(n log n)
}
for name, penalty in penalties.items():
    tex = rf"\mathcal{{L}}_{{\mathrm{{{name}}}}}"
    loss = d.let(f"{name}_auc", positives.mean(negatives.mean(penalty)), tex=tex)
    d.export(f"{name}_loss", [s, y], [loss])
