"""A figure as it came out in each round."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Samples:
    """Arithmetic goes round by round, so that a slow spell of the machine cancels out."""

    values: tuple[float, ...]

    @staticmethod
    def of(values: Iterable[float]) -> "Samples":
        return Samples(tuple(values))

    def __add__(self, other: "Samples | float") -> "Samples":
        return self._pair(other, lambda a, b: a + b)

    def __sub__(self, other: "Samples | float") -> "Samples":
        return self._pair(other, lambda a, b: a - b)

    def __mul__(self, other: "Samples | float") -> "Samples":
        return self._pair(other, lambda a, b: a * b)

    def __truediv__(self, other: "Samples | float") -> "Samples":
        return self._pair(other, lambda a, b: a / b if b else float("inf"))

    def _pair(self, other: "Samples | float", join: Callable[[float, float], float]) -> "Samples":
        others = other.values if isinstance(other, Samples) else [other] * len(self.values)
        return Samples.of(join(a, b) for a, b in zip(self.values, others, strict=True))

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def spread(self) -> float:
        """The median distance from the median."""
        return statistics.median(abs(value - self.median) for value in self.values)

    def __str__(self) -> str:
        size = abs(self.median)
        digits = 0 if size >= 100 else 1 if size >= 10 else 2
        spread = f" ± {self.spread:,.{digits}f}" if len(self.values) > 1 else ""
        return f"{self.median:,.{digits}f}{spread}"
