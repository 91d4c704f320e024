"""Measurements, the targets that they are held to, and how both are printed."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

OURS = "SafeNodePool"
SECONDS = "seconds"
_BAR_WIDTH = 50


@dataclass(frozen=True)
class Target:
    what: str
    found: float
    most: float

    @property
    def met(self) -> bool:
        return self.found <= self.most


@dataclass
class Figures:
    """What one piece of work measured: for each method and measure, a value from each run."""

    title: str
    charted: str = SECONDS
    targets: list[Target] = field(default_factory=list)
    _values: dict[str, dict[str, list[float]]] = field(default_factory=dict)

    def add(self, method: str, measures: dict[str, float]) -> None:
        print(f"  {method}: {', '.join(f'{_number(v)} {m}' for m, v in measures.items())}", flush=True)
        for measure, value in measures.items():
            self._values.setdefault(method, defaultdict(list))[measure].append(value)

    def median(self, method: str, measure: str = SECONDS) -> float:
        return statistics.median(self._values[method][measure])

    def worst(self, method: str, measure: str) -> float:
        return max(self._values[method][measure])

    def hold(self, what: str, found: float, most: float) -> None:
        self.targets.append(Target(what, found, most))

    def table(self) -> str:
        measures = list(dict.fromkeys(name for values in self._values.values() for name in values))
        rows = [
            [method, *(_spread(values.get(measure, [])) for measure in measures)]
            for method, values in self._values.items()
        ]
        return _table([["", *measures], *rows])

    def chart(self) -> str:
        times = {method: self.median(method, self.charted) for method in self._values}
        scale = _BAR_WIDTH / max(times.values())
        return _table(
            [method, f"{'#' * max(1, round(time * scale))} {_number(time)} {self.charted}"]
            for method, time in times.items()
        )

    def verdicts(self) -> str:
        return _table(
            ["met" if t.met else "MISSED", t.what, _number(t.found), f"at most {_number(t.most)}"]
            for t in self.targets
        )

    def __str__(self) -> str:
        return "\n\n".join([f"== {self.title}", self.table(), self.chart(), self.verdicts()])


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _spread(values: Sequence[float]) -> str:
    """The median, with the range if the runs differ."""
    if not values:
        return "-"
    low, middle, high = (_number(pick(values)) for pick in (min, statistics.median, max))
    return middle if low == high else f"{middle} ({low} to {high})"


def _table(rows: Iterable[Sequence[str]]) -> str:
    cells = list(rows)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
