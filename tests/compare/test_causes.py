"""A wrong function is refused, and the slip that explains it is named."""

import pytest

from support import ROOT, write_derivation

ROLL = """
def f(scores, labels, fpr):
    neg, pos = scores[labels == 0], scores[labels == 1]
    sigma0 = neg.std(correction=0)
    sigma1 = pos.std(correction=0)
    tau = neg.mean() + sigma0 * torch.special.ndtri(torch.tensor(1 - fpr))
    z = (tau - pos.mean()) / sigma1
    return torch.special.erfc(-z / math.sqrt(2)) / 2
"""
SLIPS = {
    "n - 1, not n, in sigma0 and sigma1": ("correction=0", ""),
    "n - 1, not n, in sigma1 (": ("pos.std(correction=0)", "pos.std()"),
    "1 - fpr": ("(1 - fpr)", "(fpr)"),
    "1 - loss": ("return ", "return 1 - "),
    "swapped": ("neg, pos =", "pos, neg ="),
    "through sigma0 and sigma1": (".std(", ".detach().std("),
    "through sigma1 (": ("/ sigma1", "/ sigma1.detach()"),
    "through tau": ("(tau -", "(tau.detach() -"),
    "square root": (".std(", ".var("),
    "sqrt(2)": (" / math.sqrt(2)", ""),
}


@pytest.mark.thorough(every=7)
@pytest.mark.parametrize(
    "slips",
    [
        *([slip] for slip in SLIPS),
        ["n - 1, not n, in sigma0 and sigma1", "1 - fpr"],
        ["n - 1, not n, in sigma0 and sigma1", "through sigma0 and sigma1"],
        ["swapped", "1 - loss"],
        ["n - 1, not n, in sigma0 and sigma1", "1 - fpr", "1 - loss"],
    ],
    ids=" + ".join,
)
def test_slips_in_roll(compare, slips):
    body = ROLL
    for slip in slips:
        body = body.replace(*SLIPS[slip])
    report = compare(body, library="torch")
    assert (report["status"], report["verdict"]) == (1, "disagrees")
    assert "scores = [" in report["counterexample"]
    assert len(report["causes"]) == len(slips)
    assert all(slip in " ".join(report["causes"]) for slip in slips)


def test_an_epsilon_does_not_hide_a_slip(compare):
    report = compare(ROLL.replace("(correction=0)", "() + 1e-6"), library="torch")
    assert report["status"] == 1
    assert "n - 1" in report["causes"][0]


def test_float32_does_not_hide_a_slip(compare):
    report = compare(ROLL.replace(".std(correction=0)", ".float().std()"), library="torch")
    assert report["status"] == 1
    assert "n - 1" in report["causes"][0]


@pytest.mark.thorough
@pytest.mark.parametrize(
    "edit",
    [
        ("math.sqrt(2)", "1.414214"),
        ("neg.mean()", "neg.median()"),
        ("scores[labels == 0]", "scores[labels == 0].unique()"),
    ],
)
def test_no_cause_is_made_up(compare, edit):
    report = compare(ROLL.replace(*edit), library="torch")
    assert (report["status"], report["causes"]) == (1, [])


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (("(-z /", "(-z.clamp(-2, 2) /"), "a clip begins where"),
        (("(1 - fpr)", "(1 - max(fpr, 0.05))"), "a clip begins where fpr reaches 0.05"),
    ],
)
def test_a_clip_among_the_ordinary_points_is_a_cause(compare, edit, cause):
    (found,) = compare(ROLL.replace(*edit), library="torch")["causes"]
    assert cause in found


LOGISTIC = """
def f(s, y):
    return np.logaddexp(0, -y * s).mean(), -y / (1 + np.exp(y * s)) / len(s)
"""


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ([(".mean()", ".sum()"), (" / len(s)", "")], "a sum is taken for the mean"),
        ([(" / len(s)", "")], "the gradient is not divided by n"),
        ([(", -y /", ", y /")], "the gradient's sign"),
        ([(".mean()", ".sum()")], "in the value only"),
    ],
)
def test_slips_in_a_returned_gradient(compare, edits, cause):
    body = LOGISTIC
    for edit in edits:
        body = body.replace(*edit)
    report = compare(body, "logistic_regression.logistic_loss_and_grad")
    assert report["status"] == 1
    assert [cause in found for found in report["causes"]] == [True]


@pytest.mark.thorough
def test_slips_with_one_effect_are_both_named(compare):
    body = """
    def f(s, y):
        a, b = s[y == 0], s[y == 1]
        return NormalDist().cdf((b.mean() - a.mean()) / math.hypot(a.std(), b.std()))
    """
    (cause,) = compare(body, "gaussian_roll.aoc_loss")["causes"]
    assert "swapped" in cause and "1 - loss" in cause


def test_slips_in_several_results(compare):
    body = """
    def f(s, y):
        return s[~y].mean(), s[~y].std(ddof=1), s[y].mean(), s[y].std(ddof=1)
    """
    report = compare(body, "gaussian_roll.fit")
    assert "sigma0" in report["detail"] and "bools" in report["call"]
    assert "n - 1" in report["causes"][0]


@pytest.mark.thorough
def test_slips_in_the_focal_example(compare):
    body = """
    def f(scores, labels, gamma):
        p = jax.nn.sigmoid(labels * scores)
        return -jnp.sum((1 - p) ** gamma * jnp.log(p))
    """
    report = compare(body, f"{ROOT}/docs/examples/focal.py.focal_loss", library="jax")
    assert report["causes"] == ["a sum is taken for the mean in loss"]


@pytest.mark.parametrize("variance", ["batch.mean((s - m) ** 2)", "batch.mean(s**2) - m**2"])
def test_slips_in_a_users_variance(compare, tmp_path, variance):
    derivation = write_derivation(
        tmp_path,
        f"""
        m = d.let("m", batch.mean(s))
        spread = d.let("spread", {variance})
        d.export("ratio_loss", [s], [d.let("ratio", m / spread)])
        """,
    )
    body = "def f(x): return x.mean() / x.var().detach()"
    first, second = compare(body, f"{derivation}.ratio_loss", library="torch")["causes"]
    assert "n - 1, not n, in spread" in first and "through spread" in second


def test_a_mean_for_a_users_sum(compare, tmp_path):
    derivation = write_derivation(
        tmp_path, 'd.export("energy", [s], [d.let("e", batch.sum(s**2))])'
    )
    report = compare("def f(x): return (x * x).mean()", f"{derivation}.energy")
    assert report["causes"] == ["a mean is taken for the sum in e"]


OVERLAP = """
p = d.let("p", sigmoid(s))
loss = d.let("loss", batch.mean(p**2 - y * p + s**2 / 10))
d.export("overlap_loss", [s, y], [loss])
"""


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("p = squash(s)", "p = s", "the sigmoid is missing"),
        ("p = squash(s)", "s = squash(s); p = squash(s)", "an extra sigmoid is applied to scores"),
        (" + s * s", " - s * s", "scores**2 in loss has the wrong sign"),
        (" + s * s / 10", "", "scores**2 in loss is missing"),
    ],
)
def test_slips_in_a_link_or_a_term(compare, tmp_path, right, wrong, cause):
    body = """
    def squash(x): return (1 + np.tanh(x / 2)) / 2
    def f(s, y):
        p = squash(s)
        return np.mean(p * p - np.where(y > 0, p, -p) + s * s / 10)
    """
    export = f"{write_derivation(tmp_path, OVERLAP)}.overlap_loss"
    (found,) = compare(body.replace(right, wrong), export)["causes"]
    assert cause in found


def test_a_softmax_before_the_cross_entropy(compare):
    body = """
    def f(logits, targets):
        return torch.nn.functional.cross_entropy(logits.softmax(-1), targets)
    """
    export = f"{ROOT}/docs/examples/softmax.py.softmax_loss"
    (found,) = compare(body, export, library="torch")["causes"]
    assert found.startswith("an extra softmax is applied to ")
