"""What a user can tell the reader that a file does not say."""

from datetime import UTC, datetime
from typing import Any, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from grid_pipeline.errors import GridError

Source = Literal["neso", "pmu", "labels", "images"]
SOURCES: tuple[Source, ...] = get_args(Source)
Unit = Literal["hz", "mhz", "hz-deviation", "mhz-deviation"]


class Unreadable(GridError):
    """A fault in a file. The reader adds the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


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
    unit: Unit | None = None
    nominal: Literal[50, 60] | None = None
    rate: int | None = Field(None, ge=1, le=240)

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError(
                f"{name!r} is not a time zone such as Europe/Helsinki or UTC"
            ) from None

    @classmethod
    def checked(cls, values: dict[str, Any]) -> "ReadOptions":
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            option = "-".join(map(str, fault["loc"])).replace("_", "-")
            raise GridError(f"--{option}: {fault['msg'].removeprefix('Value error, ')}.") from None

    @property
    def start_us(self) -> int | None:
        if self.start is None:
            return None
        zone = self.start.tzinfo or (ZoneInfo(self.timezone) if self.timezone else UTC)
        return round(self.start.replace(tzinfo=zone).timestamp() * 1e6)
