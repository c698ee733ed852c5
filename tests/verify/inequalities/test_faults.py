"""The rules of the inequality prover are broken one at a time, and no false claim may then pass.

`FAULTS=all CI=true pytest -s tests/verify/inequalities/test_faults.py` breaks each.
Otherwise a sample is broken.
"""

import os
from unittest import mock

import pytest

from derive.core.deadline import deadline
from derive.verify.inequalities import prover
from derive.verify.inequalities.search import ProofSearch
from derive.verify.verifier import Verifier
from faults.injection import CAUGHT, MISSED, campaign
from support import ROOT
from verify.inequalities.examples import EXAMPLES, claimed, is_proved

EVERY = 1 if os.environ.get("FAULTS") == "all" else 6


class Pair:
    """A true claim and a near miss. Losing the first fails a build; gaining the second must too."""

    def __init__(self, true, false):
        self.record, self.text = claimed(true=true, false=false), false

    def __repr__(self):
        return self.text

    def build(self):
        true, false = self.record.names["true"], self.record.names["false"]
        with mock.patch.object(ProofSearch, "fails_at_a_sample", lambda search, goal: False):
            if self._is_proved(false, 500):  # only the numeric check stands in the way now
                return ["false"] if Verifier(self.record).evidence(false).holds else None
        return [] if self._is_proved(true, 20_000) else None

    def _is_proved(self, claim, effort):
        with deadline(10), mock.patch.object(prover, "EFFORT", effort):
            return is_proved(self.record, claim.left, claim.right, claim.relation)

    def is_wrong(self, passed):
        return bool(passed)


@pytest.mark.thorough
def test_a_broken_rule_fails_the_build():
    rules = sorted((ROOT / "derive/verify/inequalities/rules").glob("*.py"))
    tally = campaign(rules, [Pair(true, false) for true, false, *_ in EXAMPLES.values()], EVERY)
    assert not tally.rules(MISSED)
    assert len(tally.rules(CAUGHT)) > len(tally.outcomes) / 3
