"""Settings for alerts."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from grid_pipeline.settings import Section

Rule = Literal[
    "statutory_excursion", "disturbance", "oscillation", "low_damping", "site_silent", "run_failed"
]
Address = Annotated[str, Field(pattern=r"^[A-Za-z0-9]+://")]


class AlertSettings(Section, name="alerts"):
    """What is worth a message, and where it goes. Changing these makes nothing stale."""

    send_to: tuple[Address, ...] = Field(
        (),
        description="Webhooks and Apprise addresses, besides `webhook_url` under `[operations]`.",
    )
    rules: tuple[Rule, ...] = Field(get_args(Rule), description="The rules that are on.")
    size_hz: float | None = Field(
        None,
        gt=0,
        description="A disturbance's least move. Unset: 40% of the way to the nearer statutory "
        "limit, so 0.2 Hz in `gb` and 0.08 Hz in `ce`.",
    )
    rocof_hz_per_s: float | None = Field(
        None,
        gt=0,
        description="Or its least slope over 1 s. Unset: a quarter of that way each second, so "
        "0.125 Hz/s in `gb` and 0.05 Hz/s in `ce`.",
    )
    oscillation_amplitude_hz: float = Field(
        0.005, gt=0, description="The least amplitude of a sustained or growing oscillation."
    )
    damping_ratio: float = Field(
        0.05, gt=0, le=0.2, description="A mode whose damping is surely under this is low."
    )
    silent_s: float = Field(
        600, ge=10, description="The least wait for a site's next file, if three are overdue."
    )
    summary_over: int = Field(
        3, ge=1, description="More past events or silent sites than this at once are one message."
    )
