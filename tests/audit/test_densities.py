"""The rules of probability, divergences and integrals against a normal density."""

# ruff: noqa: E501
import pytest

BOUND = r"\mathbb{E}_q[\log p(x, z)] + H[q(z)]"
GAUSSIANS = r"Let $q(z) = \mathcal{N}(z; m, s^2)$ and $p(z) = \mathcal{N}(0, 1)$. "
LINEAR = r"\int N(\mathbf{y} | \mathbf{A} \mathbf{f}, \mathbf{R}) N(\mathbf{f} | \mathbf{m}, \mathbf{S}) d\mathbf{f}"
# A true last link, and an edit that breaks it.
STEPS = [
    (r"$\log p_\theta(z | x) = \log p_\theta(x | z) + \log p(z) - \log p_\theta(x)$", "-", "+"),
    (rf"$\log p(x) = {BOUND} + \mathrm{{KL}}(q(z) \| p(z | x))$", "+", "-"),
    (rf"${BOUND} = \mathbb{{E}}_{{z \sim q}}[\log p(x | z)] - D_{{KL}}(q(z) || p(z))$", "-", "+"),
    (r"$1 + p(t | D) = \frac{p(D | t) p(t)}{\int p(D | t') p(t') dt'} + 1$", "+", "-"),
    (r"$\nabla_\phi \mathbb{E}_{a \sim \pi_\phi(\cdot | s)}[R(a) - b]"
     r" = \mathbb{E}_{\pi_\phi(a | s)}[R(a) \nabla_\phi \log \pi_\phi(a | s)]$", "[R", "[-R"),
    (GAUSSIANS + r"$KL(q(z) \| p(z)) = \frac12 (m^2 + s^2 - 1) - \log s$", "- 1", "+ 1"),
    (rf"${LINEAR} = N(\mathbf{{y}} | \mathbf{{A}} \mathbf{{m}}, \mathbf{{R}} + \mathbf{{A}} \mathbf{{S}} \mathbf{{A}}^T)$", "+", "+ 2"),
    (r"$\mathbb{E}_{u \sim N(0, 1)}[(a + b u)^4] = a^4 + 6 a^2 b^2 + 3 b^4$", "3", "2"),
    (r"$\mathbb{E}_{x, x' \sim D}[(f(x) - f(x'))^2] = 2 \mathbb{E}_{x \sim D}[f(x)^2] - 2 (\mathbb{E}_{x' \sim D} f(x'))^2$",
     "- 2", "+ 2"),
    (r"$I(X; Y | Z) = H(X | Z) + H(Y | Z) - H(X, Y | Z)$", "-", "+"),
]  # fmt: skip


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize(("text", "old", "new"), STEPS, ids=range(len(STEPS)))
def test_a_step_agrees_and_its_slip_disagrees(audit, text, old, new):
    right, wrong = (audit(own, against=None)[-1] for own in (text, new.join(text.rsplit(old, 1))))
    assert (right.verdict, wrong.verdict) == ("agrees", "disagrees"), (right, wrong)


@pytest.mark.parametrize(
    "text",
    [
        r"$2 p(x, y) = 2 p(x) p(y)$",
        r"$2 p(x | y) = 2 p(y | x)$",
        r"$2 p(a | b) = 2 \sum_c p(a | b, c) p(c)$",
        r"$2 \int_A p(x) dx = 2$",
        r"$$\int a g(z) \log g(z) dz \le \log \int a g(z) dz$$",
        r"$2 p_\theta(x) = 2 p(x)$",
        r"$2 KL(q(z) \| p(z)) = 2 KL(p(z) \| q(z))$",
        r"$\mathbb{E}_{p(x)}[x y] = \mathbb{E}_{p(x)}[x] \mathbb{E}_{p(x)}[y]$",
        r"$2 \mathbb{E}_{u \sim N(0, 1)}[u^6] = 30.5$",
        r"$2 H(X, Y) = 2 H(X) + 2 H(Y) + 0 H(X | Y)$",
    ],
)
def test_what_the_rules_of_probability_do_not_give_never_agrees(audit, text):
    assert audit(text, against=None)[-1].verdict != "agrees"
