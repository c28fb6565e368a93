"""The kinds of file, and what a user can tell the reader that a file does not say."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from grid_pipeline.errors import GridError

Source = Literal["neso", "pmu", "labels", "images"]
SOURCES: tuple[Source, ...] = get_args(Source)
Unit = Literal["hz", "mhz", "hz-deviation", "mhz-deviation"]
CHANNELS = ("status", "voltage", "angle", "current", "current_angle", "active_mw", "reactive_mvar")


@dataclass(frozen=True)
class Series:
    """What a kind of file holds. `steps_s` bounds the time between its rows, if they are steady."""

    channels: tuple[str, ...]
    has_sites: bool
    steps_s: tuple[float, float] | None = None
    rate: str = ""


SERIES = {
    "neso": Series(("frequency_hz", *CHANNELS[:2]), False, (0.9, 15.5), "a row in 1 to 15 s"),
    "pmu": Series(("frequency_hz", *CHANNELS), True, (1 / 260, 0.11), "10 to 240 rows a second"),
    "labels": Series(("label", "note", "mw"), True),
}


class Unreadable(GridError):
    """A fault in a file. The reader adds the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


class Stray(Unreadable):
    """A file with no table of readings. In a folder or archive it is skipped."""


class ReadOptions(BaseModel):
    """The options of `add`, saved beside the landed file."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    site: str | None = Field(None, min_length=1, max_length=200)
    timezone: str | None = None
    start: datetime | None = None
    time_format: str | None = None
    time_column: str | None = None
    frequency_column: str | None = None
    site_column: str | None = None
    channel: tuple[str, ...] | None = None
    unit: Unit | None = None
    nominal: Literal[50, 60] | None = None
    rate: int | None = Field(None, ge=1, le=240)

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except KeyError, ValueError, OSError:
            raise ValueError(
                f"{name!r} is not a time zone such as Europe/Helsinki or UTC"
            ) from None

    @field_validator("channel")
    @classmethod
    def _are_channels(cls, given: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if any(each.partition("=")[0] not in CHANNELS for each in given or ()):
            raise ValueError(f"give CHANNEL=COLUMN, where CHANNEL is one of {', '.join(CHANNELS)}")
        return given or None

    @classmethod
    def checked(cls, values: dict[str, Any]) -> ReadOptions:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            option = "-".join(map(str, fault["loc"])).replace("_", "-")
            raise GridError(f"--{option}: {fault['msg'].removeprefix('Value error, ')}.") from None
