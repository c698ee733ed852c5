"""Objectives for XGBoost and LightGBM, in plain NumPy around a module's public functions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The least curvature that XGBoost's own objectives return.
_FLATTEST = 1e-16
# An argument of the loss may be called dict.
_named = dict


class _Objective:
    """Gives a booster the gradient and curvature of the loss of all samples together.

    `gradient` returns that in `scores` at `place`, and `diagonal` takes all arguments but those
    in `unused`. The booster supplies `scores` and `labels`, and `fixed` has the rest. Arguments
    in `transposed` have the samples last. The loss is a mean unless it `is_sum`. `coupling` is
    "pairs" or "statistics" if a sample's term depends on other samples.
    """

    def __init__(
        self,
        name: str,
        gradient: Callable[..., Any],
        diagonal: Callable[..., Any],
        fixed: dict[str, Any],
        scores: str,
        labels: str = "",
        place: int = 1,
        unused: tuple[str, ...] = (),
        matrices: tuple[str, ...] = (),
        transposed: tuple[str, ...] = (),
        is_sum: bool = False,
        coupling: str = "",
    ) -> None:
        self.__name__, self.gradient, self.diagonal = name, gradient, diagonal
        self.fixed, self.scores, self.labels = fixed, scores, labels
        self.place, self.unused, self.matrices = place, unused, matrices
        self.transposed, self.is_sum, self.coupling = transposed, is_sum, coupling

    def __repr__(self) -> str:
        numbers = (f"{key}={x if np.ndim(x) == 0 else '...'}" for key, x in self.fixed.items())
        return f"{self.__name__}({', '.join(numbers)})"

    def __call__(
        self, first: Any, second: Any, sample_weight: Any = None, group: Any = None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Takes (scores, dataset), or as the scikit-learn interfaces do, (labels, scores)."""
        if hasattr(second, "get_label"):
            scores, labels, sample_weight = first, second.get_label(), second.get_weight()
            group = second.get_group()
        else:
            labels, scores = first, second
        if self.coupling and np.size(group) > 1:
            raise ValueError(
                f"{self.__name__} takes no query groups: its loss is that of all samples"
            )
        arguments = self._arguments(np.asarray(scores, np.float64), labels)
        gradient = self.gradient(**arguments)[self.place]
        curvature = self.diagonal(**{k: x for k, x in arguments.items() if k not in self.unused})
        if self.scores in self.transposed:
            gradient, curvature = gradient.T, curvature.T
        scale = 1 if self.is_sum else len(gradient)
        gradient, curvature = gradient * scale, curvature * scale
        if self.coupling == "statistics":  # the diagonal is then a small part of the Hessian
            curvature = np.maximum(curvature, 1.0)
        else:  # where the loss is straight or concave, a plain gradient step
            is_straight = (curvature <= 0) & (gradient != 0)
            curvature = np.where(is_straight, 1.0, np.maximum(curvature, _FLATTEST))
        weights = self._weights(sample_weight, gradient.shape)
        return gradient * weights, curvature * weights

    def _arguments(self, scores: NDArray[np.float64], labels: Any) -> dict[str, Any]:
        if self.scores in self.matrices and scores.ndim != 2:
            raise ValueError(
                f"{self.__name__} needs a score for each sample and class, but the booster gave "
                f"the shape {scores.shape}; set its num_class"
            )
        supplied = {self.scores: scores}
        if self.labels:
            if labels is None or not np.size(labels):
                raise ValueError(f"{self.__name__} needs labels, and the data set has none")
            is_matrix = self.labels in self.matrices
            supplied[self.labels] = np.reshape(labels, (len(scores), -1)) if is_matrix else labels
        return self.fixed | {k: x.T if k in self.transposed else x for k, x in supplied.items()}

    def _weights(self, given: Any, shape: tuple[int, ...]) -> Any:
        weights = np.asarray(() if given is None else given, np.float64)
        if np.all(weights == 1):
            return 1.0
        if self.coupling:
            raise ValueError(
                f"{self.__name__} takes no sample weights, since its loss is not a sum of terms "
                "that each depend on one sample"
            )
        if weights.shape != shape[:1] or not np.all((weights >= 0) & (weights < np.inf)):
            raise ValueError(f"sample_weight must be {shape[0]} finite numbers, none negative")
        return weights.reshape(-1, *[1] * (len(shape) - 1))
