"""Settings for when and how the pipeline runs."""

from typing import Literal

from pydantic import Field

from grid_pipeline.settings import Section
from grid_pipeline.settings.grid import Month


class TrainingSettings(Section, name="training"):
    """Which data the models learn from."""

    months: tuple[Month, ...] = Field(
        (), description="The training months. Unset, the first training takes those in the lake."
    )


class StudySettings(Section, name="study"):
    """The size of the long experiments."""

    preset: Literal["tiny", "default", "paper"] = Field(
        "default", description="`tiny` takes seconds, and `paper` has the papers' full schedule."
    )
    seeds: int | None = Field(
        None, ge=1, le=100, description="Seeds of each variant. Unset, the preset decides."
    )


class PortalSettings(Section, name="portal"):
    """NESO's data portal."""

    url: str = Field(
        "https://api.neso.energy", pattern="^https?://", description="The portal's base URL."
    )
    first_month: Month | None = Field(
        None, description="How far back the schedule looks. Unset: two months before it is started."
    )
    timeout_s: float = Field(60, gt=0, le=3600, description="How long a silent portal is awaited.")
    attempts: int = Field(5, ge=1, le=20, description="Tries at a request with a passing fault.")


class OperationSettings(Section, name="operations"):
    """Use of the machine, and alerts. Changing these makes nothing stale."""

    parallel_months: int = Field(2, ge=1, le=64, description="Months that `run` builds at once.")
    threads: int = Field(4, ge=1, le=256, description="The most threads that one run uses.")
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="Where networks run. `auto` tries the GPU, and falls back to the CPU."
    )
    settle_s: float = Field(
        30,
        ge=0,
        le=3600,
        description="How long a file dropped by hand must rest to be picked up. A CSV file "
        "that ends with a whole line rests 3 s at most.",
    )
    webhook_url: str | None = Field(
        None,
        pattern="^https?://",
        description="Where alerts are posted. See `[alerts]`.",
    )
