"""Users' means over a grid, with a root or a class's spread at each point."""

from sympy import S, log, sqrt, tanh

from derive import Derivation, Phi

d = Derivation("grids")
batch = d.batch("B")
s, points, t = batch.column("scores"), d.given("points", S.Naturals), d.given("t")
grid = d.grid("l", points)
level = d.let("level", grid.index / (points + 1))

edge = d.root("edge", t, batch.mean(tanh(s - t)), level - 0.5)
d.export("root_loss", [s, points], [d.let("root", grid.mean(edge**2))])

mean = d.let("mean", batch.mean(s))
spread = d.let("spread", sqrt(batch.mean((s - mean) ** 2)))
tail = d.let("tail", batch.mean(-log(Phi((s - mean) / spread - level))))
d.export("tail_loss", [s, points], [d.let("tails", grid.mean(tail**2))])
