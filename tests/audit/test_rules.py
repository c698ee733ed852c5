"""Each rule decides its first example and not its second, and the manual lists it."""

import pytest

from derive.audit import command  # noqa: F401  (it imports every rule)
from derive.audit.verdict.rules import RULES
from support import ROOT, write_derivation

SCORE = """
    mu, z, sigma = d.given("mu"), d.given("z"), d.given("sigma", Interval.open(0, oo))
    d.let("v", mu + sigma * z)
    """


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_a_rule_fires_on_one_example_and_spares_the_other(audit, tmp_path, rule):
    against = str(write_derivation(tmp_path, SCORE)) if rule.is_derived else None
    fired, spared = (audit(text, "a.md", against)[-1] for text in (rule.fires, rule.spares))
    assert fired.rule == rule.name, fired
    assert spared.rule != rule.name, spared


def test_the_manual_lists_each_rule_and_no_two_share_a_name():
    manual = (ROOT / "docs/audit.md").read_text(encoding="utf-8")
    names = [rule.name for rule in RULES]
    assert [name for name in names if f"`{name}`" not in manual or names.count(name) > 1] == []
