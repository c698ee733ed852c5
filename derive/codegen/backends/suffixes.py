"""How the modules of one derivation are told apart."""


def suffix_of(name: str) -> str:
    """What follows the derivation's name in that of this target's module."""
    return "" if name == "numpy" else f"_{name}"
