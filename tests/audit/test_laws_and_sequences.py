"""Against a derivation: laws, sums over numbers, positions and recurrences."""

import pytest

from support import write_derivation

DERIVATION = r"""
    mu, sigma = d.given("mu"), d.given("sigma", Interval.open(0, oo))
    j, n = d.given("j", S.Naturals0), d.given("n", S.Naturals)
    X = d.random("X", laws.Normal(mu, sigma))
    time = d.axis("time", index="t", size="T")
    r = d.array("r", [time])
    h = d.recurrence("h", time, start=r, step=lambda before: mu * before + r)
    d.let("L", time.sum(h**2) / 2)
    """
ADJOINT = (
    r"$\bar{h}_t = \begin{cases} h_t & \text{if } t = T - 1 \\"
    r" h_t + \mu \bar{h}_{t+1} & \text{otherwise} \end{cases}$ "
)
# A true last line, and an edit that breaks it.
LINES = [
    (r"$X \sim \mathcal{N}(\mu, \sigma^2)$", "^2", ""),
    (r"$\mathbb{E}[X^2] = \mu^2 + \operatorname{Var}[X]$", "+", "-"),
    (r"$\mathbb{P}(X > 0) = \mathbb{P}_{z \sim \mathcal{N}(0, 1)}(\sigma z < \mu)$", "<", ">"),
    (r"$\mathrm{KL}(\mathcal{N}(\mu, 1) \| \mathcal{N}(0, 1)) = \mu^2 / 2$", "/ 2", "/ 4"),
    (r"$\sum_{j=0}^{n - 1} (2 j + 1) = n^2$", "j=0", "j=1"),
    (r"$I_0(\sigma) - I_2(\sigma) = 2 I_1(\sigma) / \sigma$", "- I", "+ I"),
    (r"$h_t = \mu h_{t-1} + r_t$", "t-1", "t+1"),
    (r"$h_t = r_t + \mu h_{t-1} [t \ge 1]$", r"\ge 1", r"\ge 2"),
    (r"$h_{T-1} = \sum_{t=0}^{T-1} \mu^{T-1-t} r_t$", "t=0", "t=1"),
    (ADJOINT + r"$\frac{\partial L}{\partial r_t} = \bar{h}_t$", r"+ \mu", r"- \mu"),
]


@pytest.fixture(scope="module")
def derivation(tmp_path_factory):
    return str(write_derivation(tmp_path_factory.mktemp("forms"), DERIVATION))


@pytest.mark.thorough
@pytest.mark.parametrize(("text", "old", "new"), LINES, ids=range(len(LINES)))
def test_a_line_agrees_and_its_slip_disagrees(audit, derivation, text, old, new):
    right, wrong = (audit(own, against=derivation)[-1] for own in (text, text.replace(old, new)))
    assert (right.verdict, wrong.verdict) == ("agrees", "disagrees"), (right, wrong)
