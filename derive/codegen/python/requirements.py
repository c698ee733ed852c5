"""The least version of each package that a generated module has been run on."""

import re

from derive.codegen.python.bundling import Bundle

LEAST = {"numpy": "1.26", "scipy": "1.11", "numba": "0.68", "torch": "2.8", "jax": "0.8"}


def requirements(bundle: Bundle, python: str) -> str:
    """What a module that carries this bundle needs, in words for its header."""
    packages = set(re.findall(r"^(?:import|from) (\w+)", bundle.imports, re.MULTILINE))
    if "numba" in packages and re.search(r"np\.(dot|linalg)\b", bundle.helpers):
        packages.add("scipy")  # Numba takes BLAS and LAPACK from there
    least = LEAST | ({"numpy": "2.0"} if "jax" in packages else {})  # JAX's own floor
    needed = (f"{package}>={version}" for package, version in least.items() if package in packages)
    return ", ".join([f"Python>={python}", *needed])
