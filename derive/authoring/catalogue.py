"""Which file a derivation's name on a command line stands for."""

from pathlib import Path

from derive.core.errors import DerivationError

MODELS = Path(__file__).parent.parent / "models"


def built_in() -> list[str]:
    return sorted(path.stem for path in MODELS.glob("[!_]*.py"))


def source_of(what: str) -> Path:
    """`what` is a built-in derivation's name or the path of a Python file."""
    if what in built_in():
        return MODELS / f"{what}.py"
    if Path(what).suffix != ".py":
        choices = ", ".join(built_in())
        raise DerivationError(f"unknown derivation '{what}'; give a .py file or one of: {choices}")
    return Path(what)
