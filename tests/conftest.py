from functools import cache

import pytest

from derive.loading import load
from derive.verify.verifier import Verifier


@pytest.fixture(scope="session")
def verifier_of():
    """One verifier per built-in derivation, shared by the tests that do not change it."""
    return cache(lambda name: Verifier(load(name).derivation))
