"""What a spreadsheet would compute of a block of rows, to hold a row's numbers against."""

import math
from bisect import insort
from typing import NamedTuple

FLOAT_ERROR = 1e-9
COPY = "best or worst"
BY_DESIGN = ("mean", "median", COPY)  # the settings of a centre point or a replicate
AT_A_LEVEL = 1 / 3  # how often a setting is any other statistic, as in a design with three levels


class Number(NamedTuple):
    """A cell's value, and half a unit of its last digit."""

    value: float
    rounding: float

    def is_written_for(self, exact: float) -> bool:
        return abs(self.value - exact) <= self.rounding + FLOAT_ERROR * abs(exact)


Numbers = dict[str, Number]  # of one row, by the name of the column


class RunningStatistics:
    """Adding a value and asking again take about constant time, however long the sheet."""

    def __init__(self) -> None:
        self.values: list[float] = []  # sorted
        self.rows_seen = 0
        self._mean = self._squares = 0.0

    def add(self, value: float) -> None:
        insort(self.values, value)
        offset = value - self._mean
        self._mean += offset / len(self.values)
        self._squares += offset * (value - self._mean)

    def statistics(self) -> list[tuple[str, float]]:
        values, count = self.values, len(self.values)
        if count < 2:
            return []
        variances = (self._squares / (count - 1), self._squares / count)
        return [
            ("mean", self._mean),
            ("sum", self._mean * count),
            ("maximum", values[-1]),
            ("minimum", values[0]),
            ("median", (values[count // 2] + values[(count - 1) // 2]) / 2),
            ("range", values[-1] - values[0]),
            ("count", count),
            ("standard error", math.sqrt(variances[0] / count)),
            *(("standard deviation", math.sqrt(variance)) for variance in variances),
            *(("variance", variance) for variance in variances),
        ]


class Block:
    """Rows that a summary could be of. A column is only worked out once it is asked about."""

    def __init__(self, objective: str) -> None:
        self.objective = objective
        self._rows: list[Numbers] = []
        self._by_result: dict[float, list[Numbers]] = {}
        self._columns: dict[str, RunningStatistics] = {}

    def add(self, row: Numbers) -> None:
        self._rows.append(row)
        if self.objective in row:
            self._by_result.setdefault(row[self.objective].value, []).append(row)

    def _column(self, name: str) -> RunningStatistics:
        column = self._columns.setdefault(name, RunningStatistics())
        for row in self._rows[column.rows_seen :]:
            if name in row:
                column.add(row[name].value)
        column.rows_seen = len(self._rows)
        return column

    def _fitting(self, name: str, number: Number) -> list[str]:
        statistics = self._column(name).statistics()
        return [statistic for statistic, exact in statistics if number.is_written_for(exact)]

    def statistic(self, row: Numbers, mixed: bool) -> str | None:
        """The one that all these numbers are of their columns; under `mixed`, one for each."""
        if not row:
            return None
        first, *others = sorted(row, key=lambda name: name != self.objective)
        if not (of_first := self._fitting(first, row[first])):
            return None
        of_others = [self._fitting(name, row[name]) for name in others]
        if shared := [s for s in of_first if all(s in fitting for fitting in of_others)]:
            return shared[0]
        if first == self.objective and self._copies_an_extreme(row):
            return COPY
        return of_first[0] if mixed and all(of_others) else None

    def _copies_an_extreme(self, row: Numbers) -> bool:
        results = self._column(self.objective).values
        return any(
            all(name in other and row[name].is_written_for(other[name].value) for name in row)
            for extreme in (results[0], results[-1])
            for other in self._by_result[extreme]
        )

    def lies_beyond(self, name: str, value: float) -> bool:
        values = self._column(name).values
        return bool(values) and not values[0] <= value <= values[-1]

    def chance(self, row: Numbers, statistic: str) -> float:
        """Roughly how often an experiment would agree with the statistic, to these digits."""
        if self.objective not in row:
            return 1.0
        column, result = self._column(self.objective), row[self.objective]
        spread = column.values[-1] - column.values[0]
        chance = 2 * result.rounding / spread if spread else 1.0
        if equal := self._by_result.get(result.value):  # results may come in steps, or saturate
            count, distinct = len(column.values), len(self._by_result)
            chance = max(chance, 1 / distinct - 1 / count, (len(equal) - 1) / count)
        if len(row) == 1:  # with no setting to agree too, any of the statistics may fit
            return chance * len(column.statistics())
        return chance if statistic in BY_DESIGN else chance * AT_A_LEVEL ** (len(row) - 1)
