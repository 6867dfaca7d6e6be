"""The automatic estimators' features of a date, by arithmetic that every format has."""

from hornbeam._export.graph import Graph, Operand

_THURSDAY = 3.0  # The weekday of 1970-01-01.
_DAYS_BEFORE_1970 = 719_162.0  # From the first day of the year 1.
_SECONDS_A_DAY = 86_400.0
_ROUNDER = (
    1.5 * 2.0**52
)  # A sum with it has no bits left for a fraction, and rounds halves to even.


def calendar_features(graph: Graph, days: Operand) -> list[Operand]:
    """The days from 1970, the weekday, the day of the year and the second of the day."""

    def remainder(value: Operand, period: float, most_periods: float | None = None) -> Operand:
        periods = graph.apply("floor", graph.apply("divide", value, period))
        if most_periods is not None:
            periods = graph.apply("min", periods, most_periods)
        return graph.apply("subtract", value, graph.apply("multiply", periods, period))

    whole = graph.apply("floor", days)
    weekday = remainder(graph.apply("add", whole, _THURSDAY), 7.0)
    # The last century of 400 years is a day longer than the others, and so is the last year of 4.
    day = remainder(graph.apply("add", whole, _DAYS_BEFORE_1970), 146_097.0)
    day = remainder(remainder(remainder(day, 36_524.0, 3.0), 1_461.0), 365.0, 3.0)
    seconds = graph.apply("multiply", graph.apply("subtract", days, whole), _SECONDS_A_DAY)
    second = graph.apply("subtract", graph.apply("add", seconds, _ROUNDER), _ROUNDER)
    return [graph.apply("float32", days), weekday, day, second]
