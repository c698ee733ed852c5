"""Right losses are not turned away: each passes the artifact check with no narrowed domain."""

import pytest

from codegen.everyday import EVERYDAY, record
from codegen.lowered import source_of
from derive.accuracy.references import References
from derive.codegen.backends import target_named
from derive.commands.artifact import ArtifactCheck
from derive.verify.verifier import Verifier


@pytest.mark.thorough(every=15)
@pytest.mark.parametrize("name", EVERYDAY)
def test_the_code_is_nowhere_wrong(name):
    derivation = record(*EVERYDAY[name])
    verifier, both = Verifier(derivation), derivation.exports["f_loss_and_grad"]
    (verdict,) = ArtifactCheck(verifier).check(source_of(derivation), target_named("numpy"), [both])
    assert verdict.failure is None
    planned = sum(probe.judged for probe in References(verifier).plan(both).probes)
    assert verdict.points > planned / 2  # it did not pass for want of reference values
