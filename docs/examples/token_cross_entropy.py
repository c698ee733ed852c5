"""A language model's cross-entropy: a target for each token, padding, and logits of -inf."""

from sympy import exp, log

from derive import Derivation

d = Derivation("token_cross_entropy")

batch, time = d.batch("B", size="N"), d.axis("time", index="t", size="T")
words = d.axis("words", index="v", size="V")
z = d.array("logits", [batch, time, words], masked=True, tex="z")
y = d.choice("targets", [batch, time], words, ignore=-100, tex="y")

p = d.let("p", exp(z) / words.sum(exp(z)), note="Probability of each word.")
tokens = batch.sum(time.sum(1, where=y.present))
count = d.let("count", tokens, tex="M", note="The tokens that are not padding.")
total = batch.sum(time.sum(log(p[y]), where=y.present))
loss = d.let("loss", -total / count, tex=r"\mathcal{L}")
d.diff("grad", loss, z)

d.export("token_loss", [z, y], [loss])
