"""How much an audit takes on, and the error for an equation that it cannot read."""

import contextlib
from collections.abc import Iterator

from derive.core.deadline import OutOfTime, deadline
from derive.core.errors import DerivationError

FILE_BYTES = 5_000_000
NOTEBOOK_BYTES = 50_000_000  # most of a notebook is its pictures
TOTAL_BYTES = 20_000_000
FILES = 2_000
INPUT_DEPTH = 30
FOLDERS_UP = 4  # in which a chapter's main file is looked for
EXPANSION_TOKENS = 100_000  # from the macros of one line
TOTAL_EXPANSION_TOKENS = 5_000_000
EQUATION_TOKENS = 20_000
NESTING = 40
DIGITS = 200  # in a number as typed
EXPONENT = 1_000
TERMS = 200  # in a sum whose limits are numbers
LISTED_TERMS = 2_000  # the same, in a document that stands alone
LARGEST_EXPONENT = 2.0**200
STEPS = 30_000  # to evaluate a link at one point
SEARCH_STEPS = 30_000  # over the readings of a link that fail
EXPLAINING_STEPS = 50_000  # then, to find a slip or a missing fact
INTEGRAL_SECONDS = 0.4  # to enclose one integral, in a document that stands alone
SCAN_SECONDS = 30.0
SECONDS = 10.0  # to compare the sides of one equality; a proof gets half as much again


class Unreadable(Exception):
    """The notation is unknown or ambiguous. The message names the token."""


class NoIdentity(Unreadable):
    """It is understood well enough to see that it claims nothing of numbers."""


class Unmodelled(Unreadable):
    """It is plainly a value, and no more is known of it. Alone, it may stand as an unknown."""


# What SymPy, mpmath and Arb raise on a senseless formula. It must cost that equation only.
SENSELESS = (
    ArithmeticError,
    AttributeError,
    DerivationError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)
TOO_LARGE = (RecursionError, MemoryError, OverflowError)


def leniently() -> contextlib.suppress:
    """For reading a fact. One that makes no sense is left out."""
    return contextlib.suppress(Unreadable, *SENSELESS, *TOO_LARGE)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """For work whose failure is reported elsewhere, or loses only a hint."""
    with leniently(), contextlib.suppress(OutOfTime), deadline(SECONDS / 2):
        yield
