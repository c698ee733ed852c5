"""Two lists of textbook claims."""

import pytest

from derive.authoring.derivation import record_of
from verify.inequalities import second_list, textbook
from verify.inequalities.examples import is_proved


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("name", textbook.CLAIMS)
def test_the_first_list(name):
    left, relation, right = textbook.CLAIMS[name]
    assert is_proved(record_of(textbook.d), left, right, relation)


@pytest.mark.thorough
@pytest.mark.parametrize("name", second_list.CLAIMS)
def test_the_second_list(name):
    left, relation, right = second_list.CLAIMS[name]
    assert is_proved(record_of(second_list.d), left, right, relation)
