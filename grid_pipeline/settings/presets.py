"""What is known of each synchronous area. The ranges are Annex III of EU Regulation 2017/1485."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Regulation:
    """An area's frequency quality parameters. Each range is a distance from 50 Hz."""

    standard_hz: float
    instantaneous_hz: float
    steady_state_hz: float
    restoration_hz: float
    """Where frequency must be back within 15 minutes. Article 131 sets Continental Europe's."""
    recovery_hz: float | None = None
    """Where it must be back within a minute, in the areas that have such a range."""
    allowed_minutes: int = 15_000
    """The time a year that may be spent outside the standard range."""

    def deadlines(self) -> dict[str, dict[str, float]]:
        """Each rule by the name of its breach: past one limit, be back at another in time."""
        rules = {"unrestored": (2 * self.standard_hz, self.restoration_hz, 900)}
        if self.recovery_hz:
            rules["unrecovered"] = (self.recovery_hz, self.recovery_hz, 60)
        return {
            name: {"beyond_hz": beyond_hz, "back_hz": back_hz, "within_s": within_s}
            for name, (beyond_hz, back_hz, within_s) in rules.items()
        }


@dataclass(frozen=True)
class Preset:
    name: str | None
    regulation: Regulation | None
    trip_hz: float
    market_period_s: int
    time_zone: str
    outer_limits: str = "steady-state limits"
    """What pages call `statutory_low_hz` and `statutory_high_hz`."""


PRESETS = {
    "gb": Preset(
        "Great Britain",
        Regulation(0.2, 0.8, 0.5, restoration_hz=0.2, recovery_hz=0.5),
        trip_hz=0.07,
        market_period_s=1800,
        time_zone="Europe/London",
        outer_limits="statutory limits",
    ),
    "ce": Preset(
        "Continental Europe",
        Regulation(0.05, 0.8, 0.2, restoration_hz=0.025),
        trip_hz=0.025,
        market_period_s=900,
        time_zone="Europe/Brussels",
    ),
    "nordic": Preset(
        "Nordic grid",
        Regulation(0.1, 1.0, 0.5, restoration_hz=0.1),
        trip_hz=0.07,
        market_period_s=900,
        time_zone="Europe/Stockholm",
    ),
    "ie": Preset(
        "Ireland and Northern Ireland",
        Regulation(0.2, 1.0, 0.5, restoration_hz=0.2, recovery_hz=0.5),
        trip_hz=0.07,
        market_period_s=1800,
        time_zone="Europe/Dublin",
    ),
    "other": Preset(
        None, None, trip_hz=0.07, market_period_s=1800, time_zone="UTC", outer_limits="outer limits"
    ),
}
