"""Settings for the grid itself, and for cleaning and windowing its recordings."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from grid_pipeline.settings import Section

Month = Annotated[str, Field(pattern=r"^\d{4}-(0[1-9]|1[0-2])$")]


class BandSettings(Section, name="band"):
    """The limits that define an excursion of the 1 Hz series."""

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
                "statutory_high_hz"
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


class PmuCleanSettings(Section, name="pmu_clean"):
    """Cleaning of PMU recordings."""

    max_gap_s: float = Field(1, ge=0, le=10, description="The longest gap that is interpolated.")
    stuck_s: float = Field(30, ge=1, le=600, description="A value held this long is stuck.")


class WindowSettings(Section, name="windows"):
    """Windows of the 1 Hz series."""

    length_s: int = Field(60, ge=16, le=600, description="The length of a window.")
    stride_s: int = Field(60, ge=5, le=3600, description="The step from one window to the next.")


class ExcursionSettings(Section, name="excursions"):
    """How runs outside the band become episodes."""

    join_within_s: int = Field(
        30, ge=0, le=1800, description="Runs on one side, at most this far apart, are one episode."
    )
