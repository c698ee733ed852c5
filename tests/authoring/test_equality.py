"""Python's `==` never turns a mask into a constant in silence."""

import pytest

from support import derive, import_file, write_derivation


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("mask = Piecewise((1, s == s[j]), (0, True))", "Eq"),
        ("mask = sympy.Piecewise((1, s != s[j]), (0, True))", "Ne"),
        ("mask = Piecewise((1, y == 1), (0, True))", "Eq"),
        ("mask = Piecewise((1, (s > 0) & (y == y[j])), (0, True))", "Eq"),
        ("mask = Piecewise(*[(k, s == k) for k in (1, 2)], (0, True))", "Eq"),
        ("same = s == s[j]; mask = Piecewise((1, same), (0, True))", "Eq"),
        ("mask = s * (1 - (batch == j))", "Eq"),
    ],
)
def test_an_equality_in_a_formula_is_refused_with_its_line(tmp_path, line, remedy):
    body = f"import sympy; j = batch.twin(index='j')\n{line}\nd.let('m', mask)\n"
    outcome = derive("check", write_derivation(tmp_path, body))
    assert outcome.status == 2
    assert "mine.py:8" in outcome.err
    assert f"use {remedy}(a, b)" in outcome.err


def test_equalities_that_python_can_decide_are_left_to_it(tmp_path):
    body = """
        assert s != y and [v for v in (s, y) if v == s] == [s]
        rate = d.given("rate", Interval.open(0, oo))
        for power in (0, 2):
            f = Piecewise((log(rate), power == 0), (1, rate == 0), (rate**power, True))
            assert f == (rate**2 if power else log(rate))
        d.let("f", s * (2 if s == y else 3) * (1 + ("a" == "a")))
    """
    outcome = derive("build", write_derivation(tmp_path, body), "--out", tmp_path, "--jobs", 1)
    assert outcome.status == 0, outcome.err


def test_the_remedy_gives_the_mask_and_the_docstring_gives_shapes(tmp_path):
    body = """
        classes = d.axis("classes", index="k")
        z, c = d.array("z", [classes, batch]), batch.choice("c", classes)
        hit = d.let("hit", batch.sum(Piecewise((z[c], Eq(y, 1)), (0, True))))
        d.export("hits", [z, c, y], [hit])
    """
    outcome = derive("build", write_derivation(tmp_path, body), "--out", tmp_path, "--jobs", 1)
    assert outcome.status == 0, outcome.out + outcome.err
    hits = import_file(tmp_path / "generated" / "mine.py").hits
    assert hits([[1, 2, 4], [8, 16, 32]], [1, 1, 0], [1, 0, 1]) == 12
    assert "with the dimensions (classes, B)" in hits.__doc__
    assert "c: One position on classes per sample" in hits.__doc__
