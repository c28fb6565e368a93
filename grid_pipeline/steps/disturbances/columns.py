"""The columns that the tables of disturbances share."""

from typing import Any

import pyarrow as pa

from grid_pipeline.lake.schema import BOOL, FLOAT, INT, TEXT, TIME, Column

Row = dict[str, Any]

SPAN = (
    Column("start_time", TIME, "The earliest onset, or when a gradual excursion left the band."),
    Column(
        "end_time", TIME, "When its flags or its excursion end, and no sooner than its extreme."
    ),
)
WHERE = (
    Column(
        "shape",
        TEXT,
        "What the measures say: `step` (sudden and lasting), `drift` (a gradual excursion), "
        "`spike`, `oscillation` or `unclear`.",
    ),
    Column("nominal_hz", FLOAT, "The nominal frequency of the series that saw it."),
    Column("is_own_grid", BOOL, "Whether that is the one under `[band]`."),
    Column("site_count", INT, "How many PMU sites saw it."),
    Column("sites", pa.list_(TEXT), "Those sites, in the order of their onsets."),
    Column("is_in_slow_series", BOOL, "Whether it is in `neso_trips` or `neso_events`."),
    Column("origin_site", TEXT, "Where it began, if one site stands out.", is_nullable=True),
)
FIGURES = (
    Column("before_hz", FLOAT, "Value A: the mean of the 16 s before the start.", True),
    Column("extreme_hz", FLOAT, "Point C: the nadir or peak, up to the end.", True),
    Column("extreme_time", TIME, "When that was first reached.", True),
    Column("settled_hz", FLOAT, "Value B: the mean from 20 to 52 s after the start.", True),
    Column("rocof_500ms_hz_per_s", FLOAT, "The steepest slope over 0.5 s, spikes aside.", True),
    Column("rocof_1s_hz_per_s", FLOAT, "The same over 1 s. A fall's is negative.", True),
    Column("rocof_2s_hz_per_s", FLOAT, "The same over 2 s.", True),
    Column("recovery_s", FLOAT, "From the start until frequency is back at `before_hz`.", True),
)
EXTENT = (
    Column("size_hz", FLOAT, "The largest move in any one series: negative for a fall.", True),
    Column("seconds_outside", INT, "Seconds that the slow series spent outside the band."),
    Column("oscillation_hz", FLOAT, "The frequency of its strongest swing, if it has one.", True),
    Column("damping_ratio", FLOAT, "That swing's damping: negative if it grows.", True),
)
SITE_FIGURES = (
    Column("site", TEXT, "The PMU site."),
    Column("onset_time", TIME, "The `start_time` of its event in `pmu_events`."),
    *FIGURES,
    Column("first_move_hz", FLOAT, "Its mean move over the disturbance's first 0.3 s.", True),
)
