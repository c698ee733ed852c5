"""One record for each law, in a file for each family. `derive.laws` offers them to authors."""

from derive.distributions import bounded, discrete, line, positive, vectors  # noqa: F401
from derive.distributions.law import LAWS, Law, Transform
from derive.distributions.line import Normal
from derive.distributions.vectors import Categorical, OverAnAxis, VectorLaw

__all__ = ["LAWS", "Categorical", "Law", "Normal", "OverAnAxis", "Transform", "VectorLaw"]
