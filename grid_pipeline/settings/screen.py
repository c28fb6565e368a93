"""How PMU recordings and NESO's series are screened for sudden events."""

from pydantic import Field

from grid_pipeline.settings import Section


class SpectraSettings(Section, name="spectra"):
    order: int = Field(10, ge=1, le=20, description="Order of the Yule–Walker fit.")


class ScreenSettings(Section, name="screen"):
    strictness: float = Field(
        1.0,
        ge=0.5,
        le=20,
        description="Multiplies every limit of the default screen. Raise it for fewer events.",
    )
    min_size_hz: float = Field(
        0.005,
        ge=0.0001,
        le=1,
        description="Smallest step or spike that is flagged, however quiet the site. "
        "An oscillation needs a fifth of this amplitude.",
    )
    routine_rise: float = Field(
        3.0,
        ge=1,
        le=10,
        description="How far the limit for steps may rise where modest steps come every few "
        "minutes, as in Great Britain. 1 reports them all.",
    )


class GroupSettings(Section, name="groups"):
    within_s: float = Field(
        5.0, ge=0, le=60, description="Onsets this close at different sites are one disturbance."
    )


class TripSettings(Section, name="trips"):
    min_size_hz: float = Field(
        0.07,
        ge=0.01,
        le=1,
        description="Smallest change, within 10 s of its onset, that `neso_trips` lists.",
    )
