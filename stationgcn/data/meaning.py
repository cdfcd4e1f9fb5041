"""What each variable's values mean, as training settles it and a model keeps it. Periods end at `time`."""

from datetime import timedelta

from stationgcn.config.schema import Duration, Section, format_duration
from stationgcn.config.settings import Statistic


class Meaning(Section):
    column: str  # that it is made of, where a table has no column of its own name
    units: str | None = None
    statistic: Statistic | None = None
    period: Duration | None = None  # `None`: values are taken as they come

    @property
    def span(self) -> str:
        """Such as `6h sum`; empty for values that are taken as they come."""
        return f"{format_duration(self.period)} {self.statistic or 'mean'}" if self.period else ""


class ObservedMeaning(Meaning):
    """Reports are first combined into steps, and those into periods if these are longer."""

    piece: Duration | None = None  # the time between the values that a longer period is made of
    # Whether a station's sums cover the time between its reports, which may differ from station to station.
    follows_each_station: bool = False
    # Whether a report between two routine ones holds the total since the first, as a special METAR does.
    extras_are_subtotals: bool = False


class ForecastMeaning(Meaning):
    """Leads that cover less than the period are combined into it."""

    ends: Duration = timedelta(0)  # those periods end so long after a whole number of them since 1970
    lead_periods: tuple[tuple[Duration, Duration], ...] = ()  # each lead of training, and what it covered
    can_be_longer: bool = (
        False  # whether a lead covers all the time since the one before, even beyond the period
    )
    restarts: Duration | None = None  # how often its running total starts again within a run
    # Whether it is scored against the observations. A lead that covers more than the period is then left
    # out, unless it is one of `longer_leads`, which meet several periods of observations.
    is_paired: bool = False
    longer_leads: tuple[tuple[Duration, Duration], ...] = ()

    @property
    def combines_leads(self) -> bool:
        """Whether any lead of training covered less than the period. A total at lead zero covers nothing."""
        period = self.period or timedelta(0)
        return any(timedelta(0) < covered < period for _, covered in self.lead_periods)
