"""What is known of a link from outside it, and what is said of it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Setting:
    """What the words and the chain around a link say of it."""

    is_step: bool = False  # a later link of a chain
    is_posed: bool = False  # it is supposed, solved, defined or denied, not claimed
    is_consequence: bool = False  # as in "if $a = 2$, then $a^2 = 4$"
    cites: bool = False  # its sign refers to another equation
    is_new: bool = False  # one side is a name that has no definition yet
    is_naming: bool = False  # one side is a bare name


@dataclass(frozen=True)
class Ruling:
    verdict: str
    detail: str
    is_open: bool = False  # it does not hold, and may be a definition or an assumption
    wrong_side: int = 1
    is_a_slip: bool = False  # one edit mends it
