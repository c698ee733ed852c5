"""Generated code keeps its digits on formulas that lose them as written."""

from functools import cache

import pytest

from codegen.accuracy.cancellations import HAMMING, LOSSES
from codegen.accuracy.measuring import Compiled, errors
from derive.codegen.backends import target_named


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    @cache
    def of(name, text, slopes):
        return Compiled({name: text}, tmp_path_factory.mktemp(name), slopes)

    return of


def assert_within(tolerance, *arguments, **options):
    worst, story = max(errors(*arguments, **options))
    assert worst < tolerance, story


@pytest.mark.parametrize("name", HAMMING)
def test_a_classical_cancellation_keeps_its_digits(compiled, name):
    function = compiled(name, HAMMING[name], False).function(name, target_named("numpy"))
    assert_within(1e-12, function, HAMMING[name], count=36)


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("name", LOSSES)
def test_a_loss_and_its_slopes_keep_their_digits(compiled, name):
    function = compiled(name, LOSSES[name], True).function(name, target_named("numpy"))
    assert_within(1e-10, function, LOSSES[name], count=24, slopes=True)
