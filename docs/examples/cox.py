"""Cox's negative log partial likelihood for each event, with Breslow's rule for ties."""

from sympy import Interval, Piecewise, exp, log, oo

from derive import Derivation

d = Derivation("cox")

batch = d.batch("B")
other = batch.twin(index="j")
s = batch.column("scores", tex=r"\eta", note="Log hazard ratios.")
t = batch.column("times", Interval(0, oo), tex="t")
event = batch.labels("events", tex="e", coding=(0, 1), note="0 where the time is censored.")

hazard = Piecewise((exp(s[other]), t[other] >= t), (0, True))
at_risk = d.let("at_risk", other.sum(hazard), tex="R", note="Total hazard of those still at risk.")
loss = d.let("loss", batch.where(event, +1).mean(log(at_risk) - s), tex=r"\mathcal{L}")
d.diff("grad", loss, s)

d.export("cox_loss", [s, t, event], [loss])
