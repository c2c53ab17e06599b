"""A reading of a table: its shape, and the role of each column."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from tameshi.core.declaration import normalize_name
from tameshi.core.errors import InputError
from tameshi.logs.columns import Column, count_groups, find_column
from tameshi.logs.options import LogOptions, Shape

_NAMED_ROLES = ("arm", "reward", "trials", "failures", "count", "propensity", "ticket", "time")


@dataclass
class Layout:
    columns: list[Column]
    options: LogOptions
    known: Collection[str] = ()
    shape: Shape | Literal["crosstab"] = "events"
    roles: dict[str, Column] = field(default_factory=dict)
    value_columns: list[Column] = field(default_factory=list)
    """One for each arm in the shape `columns`, or for each outcome in `crosstab`."""

    def assign_named_roles(self) -> None:
        options = self.options
        if options.count and (
            options.trials or options.failures or options.shape not in (None, "events")
        ):
            raise InputError("applies to events; omit it, or trials, failures and shape", "count")
        for role in (*_NAMED_ROLES, "unit", "segment"):
            if name := getattr(self.options, role):
                column = find_column(self.columns, name, role)
                is_shared = role == "segment" and column is self.roles.get("time")
                if column in self.roles.values() and not is_shared:
                    raise InputError("is the same column as another; name its own", role)
                self.roles[role] = column
        if self.known and self.options.ticket is None:  # only a live agent has tickets
            for column in self.get_unassigned():
                if normalize_name(column.name) == "ticket":
                    self.roles["ticket"] = column

    def get_unassigned(self, *roles: str) -> list[Column]:
        """All the columns without an assigned role, or those that suggest one of `roles`."""
        used = {*self.roles.values(), *self.value_columns}
        return [c for c in self.columns if c not in used and (not roles or c.role in roles)]

    def get_measures(self, *roles: str) -> list[Column]:
        return [column for column in self.get_unassigned(*roles) if column.is_measure]

    def is_keyed(self) -> bool:
        """Whether each row is a different combination of the arm and recurring labels."""
        arm = self.roles["arm"]
        recurring = [c for c in self.get_dimensions() if len(c.distinct) <= 0.75 * len(arm.texts)]
        return count_groups(arm, *recurring) == len(arm.texts)

    def get_dimensions(self) -> list[Column]:
        """The columns other than the arm that label a row, such as a date or a device."""
        named = [self.roles[role] for role in ("time", "unit", "segment") if role in self.roles]
        return named + [
            each
            for each in self.get_unassigned()
            if each.role in ("time", "cyclic", "unit", "arm")
            or (each.role != "note" and not each.is_numeric)
        ]
