"""The options of reading a log. Each is inferred unless it is given."""

from typing import Literal

from pydantic import Field

from tameshi.core.declaration import FrozenModel
from tameshi.core.values import Number, Text

Shape = Literal["events", "totals", "columns"]
DateOrder = Literal["mdy", "dmy", "ymd"]
OptionalColumn = Text | Literal[""] | None
"""None detects the column, and the empty string turns detection off."""


class LogOptions(FrozenModel):
    arm: Text | None = Field(default=None, description="the column that names the arm")
    reward: Text | None = Field(default=None, description="the column of rewards or successes")
    trials: Text | None = Field(default=None, description="the column of trials, in totals")
    failures: Text | None = Field(default=None, description="the column of failures, in totals")
    count: OptionalColumn = Field(default=None, description="the column of row frequencies")
    columns: list[Text] | None = Field(default=None, description="the columns that are arms")
    propensity: OptionalColumn = Field(default=None, description="the column of propensities")
    ticket: OptionalColumn = Field(default=None, description="the column of a live agent's tickets")
    time: OptionalColumn = Field(default=None, description="the column of dates, times or periods")
    unit: OptionalColumn = Field(default=None, description="the column of users or sessions")
    segment: OptionalColumn = Field(default=None, description="the column of segments")
    where: Text | Literal[""] | None = Field(
        default=None, description="COLUMN=VALUE, to select rows"
    )
    shape: Shape | Literal["crosstab"] | None = Field(
        default=None, description="events, totals, columns or crosstab"
    )
    cumulative: bool | None = Field(default=None, description="whether counts are running totals")
    total_rows: Literal["drop", "keep", "only"] | None = Field(
        default=None, description="what to do with a row that equals the sum of others"
    )
    date_order: DateOrder | None = Field(default=None, description="of dates such as 01/02/2026")
    blank: Number | None = Field(default=None, description="the reward that a blank stands for")
    skip_strays: bool = Field(default=False, description="leave out rows that cannot be read")
    decimal: Literal["point", "comma"] | None = Field(default=None, description="the decimal mark")
    encoding: Text | None = Field(default=None, description="of a text file, such as cp932")
    sheet: Text | None = Field(default=None, description="of a workbook")
