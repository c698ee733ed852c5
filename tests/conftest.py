import itertools
import os
from collections import defaultdict
from functools import cache

import pytest

from derive.authoring.loading import load
from derive.verify.verifier import Verifier


@pytest.fixture(scope="session")
def verifier_of():
    """One verifier per built-in derivation, shared by the tests that do not change it."""
    return cache(lambda name: Verifier(load(name).derivation))


def pytest_collection_modifyitems(items):
    if os.environ.get("CI"):
        return
    cases = defaultdict(itertools.count)
    for item in items:
        if marker := item.get_closest_marker("thorough"):
            every = marker.kwargs.get("every")
            if not every or next(cases[item.function]) % every:
                item.add_marker(pytest.mark.skip(reason="a long sweep; set CI=true to run it"))
