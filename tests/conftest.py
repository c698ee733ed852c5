import itertools
import os
from collections import defaultdict
from functools import cache

import pytest

from derive.authoring.loading import load
from derive.verify.verifier import Verifier

# No cache can be made there. So no test touches the user's, and none that breaks the engine on
# purpose is answered from what a sound one found.
os.environ["DERIVE_CACHE_DIR"] = os.devnull


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    """For a file of tests that build the same things again and again, and patch no check."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DERIVE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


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
