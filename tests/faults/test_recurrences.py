"""Each rule of the adjoint and of induction is broken in turn."""

import pytest
from calculus.test_recurrences import DERIVATIVES
from recurrent import CLAIMS, claim_text, record

from derive.verify.proof import proves
from faults.injection import campaign
from faults.subjects import Claims, Equations
from faults.test_rules import files, holds_up

pytestmark = pytest.mark.thorough


class Derivatives(Equations):
    def __init__(self, code):
        self.code, self.record = code, record(code)


class Inductions(Claims):
    """The twin turns into a near miss around a = 300."""

    def __init__(self, setting, left, relation, right, wrong):
        twin = f"{right} + exp(-(a - 300)**2) * ({wrong} - ({right}))"
        true = claim_text(setting, left, relation, right, "f")
        self.code = claim_text(true, left, relation, twin, "false")
        self.record = record(self.code)

    @staticmethod
    def _is_proved(verifier, claim):
        duty = verifier.sheet.work(claim).obligations[-1]
        return proves(verifier.graph, duty.left, duty.right, duty.relation)


def test_the_adjoint():
    names = ("in a scalar", "a tangent", "the backward pass")
    subjects = [Derivatives(DERIVATIVES[name]) for name in names]
    holds_up(campaign(files("calculus/recurrences.py"), subjects))


def test_induction():
    subjects = [Inductions(*CLAIMS[name]) for name in ("a power", "a whole sum")]
    holds_up(campaign(files("verify/induction.py"), subjects, every=2))
