import functools
import json
import textwrap

import pytest

from derive.compare import command
from derive.compare.reference import named
from support import derive, need_module

_HEADERS = {
    "numpy": "import math\nimport numpy as np\nfrom statistics import NormalDist\n",
    "torch": "import math\nimport torch\nfrom torch.distributions import Normal\n",
    "jax": "import jax\nimport jax.numpy as jnp\nfrom jax.scipy.stats import norm\n",
}
_reference = functools.cache(named)


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """Compares the `f` of some source text. Gives the JSON report, with the exit status in it."""
    monkeypatch.setattr(command, "named", _reference)

    def run(body, export="gaussian_roll.roll_loss", *options, library="numpy"):
        need_module(library)
        path = tmp_path / "theirs.py"
        path.write_text(_HEADERS[library] + textwrap.dedent(body), encoding="utf-8")
        status, out, err = derive("compare", f"{path}:f", "--with", export, "--json", *options)
        return {"status": status, "err": err, **(json.loads(out) if out else {})}

    return run
