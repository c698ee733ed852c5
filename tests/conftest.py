import os
from functools import cache

import pytest

from derive.authoring.loading import load
from derive.verify.verifier import Verifier


@pytest.fixture(scope="session")
def verifier_of():
    """One verifier per built-in derivation, shared by the tests that do not change it."""
    return cache(lambda name: Verifier(load(name).derivation))


def pytest_collection_modifyitems(items):
    if not os.environ.get("CI"):
        for item in items:
            if item.get_closest_marker("thorough"):
                item.add_marker(pytest.mark.skip(reason="a long sweep; set CI=true to run it"))
