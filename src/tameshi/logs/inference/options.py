"""What a user may say about the design and the goal of a test."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tameshi.core.declaration import FrozenModel, normalize_keys
from tameshi.core.values import Number, Text
from tameshi.logs import LogOptions

_Share = Annotated[Number, Field(gt=0)]
_as_list = BeforeValidator(lambda given: given if isinstance(given, list) else [given])


class AnalysisOptions(FrozenModel):
    control: Text | None = Field(default=None, description="the arm that lift is measured against")
    exclude: Annotated[list[Text], _as_list] = Field(default=[], description="arms to leave out")
    split: list[_Share] | dict[str, _Share] | None = Field(
        default=None, description="the intended share of traffic for each arm, on any scale"
    )
    minimize: bool | None = Field(default=None, description="whether a lower reward is better")
    sequential: bool = Field(default=False, description="stay valid however often it is run")


def split_options(options: Any) -> tuple[LogOptions, AnalysisOptions]:
    """Separate the options for reading a log from those for analysing it."""
    reading = normalize_keys(options)
    analysis = {
        name: reading.pop(name) for name in AnalysisOptions.get_parameter_names() if name in reading
    }
    return LogOptions.from_table(reading), AnalysisOptions(**analysis)
