"""What a quantity depends on."""

import pytest

from symbols import evidence_for

BRACKET = "v = d.given('v', Interval.open(pi * n, pi * n + pi))\n"


@pytest.mark.parametrize(
    "search", ["d.root('h', v, cos(v), 0)", "d.root('h', v, cos(v) * (2 + sin(v)), 0)"]
)
def test_a_search_moves_with_the_ends_of_its_unknowns_domain(search, tmp_path):
    evidence = evidence_for(f"{BRACKET}h = {search}\nC(h.at({{n: n + 1}}), h)", tmp_path)
    assert evidence.status == "refuted"
