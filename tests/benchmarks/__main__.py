"""The accuracy, speed and memory of the built-in modules: python -m tests.benchmarks [PART ...]"""

from tests.benchmarks import errors, speed
from tests.benchmarks.timing import run

PARTS = {
    "accuracy": errors.report,
    "roll": speed.roll,
    "logistic": speed.logistic,
    "kde": speed.kde,
    "jax": speed.on_jax,
    "memory": speed.memory,
    "plot": lambda: errors.plot("docs/images/error.png"),
}
run(__doc__, PARTS)
