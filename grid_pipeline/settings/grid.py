"""Settings for the grid itself, and for cleaning and windowing its recordings."""

from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from grid_pipeline.settings import Section
from grid_pipeline.settings.presets import PRESETS, Preset, Regulation

Month = Annotated[str, Field(pattern=r"^\d{4}-(0[1-9]|1[0-2])$")]


class GridSettings(Section, name="grid"):
    """Which grid the lake describes. The defaults on this page are those of `gb`."""

    preset: Literal["gb", "ce", "nordic", "ie", "other"] = Field(
        "gb",
        description="`gb`, `ce`, `nordic`, `ie`, or `other`, which cites no regulation. It sets "
        "the defaults of `[band]`, the trip size, the market period and the time zone.",
    )
    response_mw_per_hz: float | None = Field(
        None, gt=0, description="The grid's frequency response, from which lost MW are estimated."
    )
    market_period_s: int = Field(
        1800, ge=600, le=3600, description="The period at whose ends schedules step."
    )
    time_zone: str = Field(
        "Europe/London", description="The local time that pages give beside UTC."
    )

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, values: Any) -> Any:
        if not isinstance(values, dict) or str(values.get("preset")) not in PRESETS:
            return values
        preset = PRESETS[values["preset"]]
        return {"market_period_s": preset.market_period_s, "time_zone": preset.time_zone} | values

    @field_validator("time_zone")
    @classmethod
    def _zone_is_known(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except KeyError, ValueError, OSError:
            raise ValueError(f"{name!r} is not a time zone, such as Europe/Helsinki") from None
        return name

    @property
    def area(self) -> Preset:
        return PRESETS[self.preset]

    def regulation(self, band: BandSettings) -> Regulation | None:
        """The rules that apply. A band set for 60 Hz shows that the preset's do not."""
        return self.area.regulation if band.nominal_hz == 50 else None

    def defaults(self) -> dict[str, dict[str, Any]]:
        """What this grid sets in the other sections, where the user does not."""
        tables: dict[str, dict[str, Any]] = {
            "trips": {"min_size_hz": self.area.trip_hz},
            "early_warning": {"market_period_s": self.market_period_s},
        }
        if rules := self.area.regulation:
            tables["band"] = {
                "low_hz": 50 - rules.standard_hz,
                "high_hz": 50 + rules.standard_hz,
                "statutory_low_hz": 50 - rules.steady_state_hz,
                "statutory_high_hz": 50 + rules.steady_state_hz,
            }
        return tables


class BandSettings(Section, name="band"):
    """The limits that define an excursion of the slow series."""

    nominal_hz: float = Field(50.0, ge=45, le=65, description="The grid's nominal frequency.")
    low_hz: float = Field(49.8, description="Below this, frequency is outside the band.")
    high_hz: float = Field(50.2, description="Above this, frequency is outside the band.")
    statutory_low_hz: float = Field(49.5, description="The lower statutory limit.")
    statutory_high_hz: float = Field(50.5, description="The upper statutory limit.")

    @model_validator(mode="after")
    def _limits_are_nested(self) -> Self:
        low = self.statutory_low_hz <= self.low_hz < self.nominal_hz
        high = self.nominal_hz < self.high_hz <= self.statutory_high_hz
        if not (low and high):
            raise ValueError(
                "the limits must run statutory_low_hz <= low_hz < nominal_hz < high_hz <= "
                f"statutory_high_hz, and are {self.statutory_low_hz:g}, {self.low_hz:g}, "
                f"{self.nominal_hz:g}, {self.high_hz:g} and {self.statutory_high_hz:g}"
            )
        return self


class NesoClockSettings(Section, name="neso_clock"):
    """Corrections to the times in NESO's files."""

    hour_ahead_months: tuple[Month, ...] = Field(
        tuple(f"2025-{month:02}" for month in range(4, 11)),
        description="Months that NESO stamped UTC+1. An hour is taken off their zoneless times.",
    )


class NesoCleanSettings(Section, name="neso_clean"):
    """Cleaning of the 1 Hz series."""

    max_gap_s: float = Field(5, ge=0, le=60, description="The longest gap that is interpolated.")
    stuck_s: float = Field(
        60, ge=5, le=1800, description="A value held this long is stuck. Healthy runs reach 27 s."
    )
    spike_hz: float = Field(
        0.2, ge=0.01, le=10, description="A lone sample this far from its neighbours is a spike."
    )


class PmuCleanSettings(Section, name="pmu_clean"):
    """Cleaning of PMU recordings."""

    max_gap_s: float = Field(1, ge=0, le=10, description="The longest gap that is interpolated.")
    stuck_s: float = Field(30, ge=1, le=600, description="A value held this long is stuck.")
    unusable_status: int = Field(
        0xF000,
        ge=0,
        le=0xFFFF,
        description="The status bits that flag a frame. 0xC000 keeps those with a doubtful clock.",
    )


class WindowSettings(Section, name="windows"):
    """Windows of the 1 Hz series."""

    length_s: int = Field(60, ge=16, le=600, description="The length of a window.")
    stride_s: int = Field(60, ge=5, le=3600, description="The step from one window to the next.")


class ExcursionSettings(Section, name="excursions"):
    """How runs outside the band become episodes."""

    join_within_s: int = Field(
        30, ge=0, le=1800, description="Runs on one side, at most this far apart, are one episode."
    )
