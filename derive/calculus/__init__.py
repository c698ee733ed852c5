"""Works out results from definitions, and lists what each step leaves to be proved."""

from derive.calculus import corrections  # noqa: F401  (it takes effect on import)
