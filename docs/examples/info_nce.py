"""InfoNCE within a batch: each query must pick its own key from all the keys."""

from sympy import Interval, exp, log, oo

from derive import Derivation

d = Derivation("info_nce")

batch = d.batch("B", size="N")
other = batch.twin(index="j")
features = d.axis("features", index="a", size="D")
u = d.array("queries", [batch, features], tex="u")
v = d.array("keys", [batch, features], tex="v")
temperature = d.given("temperature", Interval.open(0, oo), tex="T")

similarity = d.let("similarity", features.sum(u * v[other]) / temperature, tex="S")
match = d.let("match", features.sum(u * v) / temperature, tex="m")
loss = d.let("loss", batch.mean(log(other.sum(exp(similarity))) - match), tex=r"\mathcal{L}")
d.diff("query_grad", loss, u)
d.diff("key_grad", loss, v)

d.export("nce_loss", [u, v, temperature], [loss], wrt=[u, v])
