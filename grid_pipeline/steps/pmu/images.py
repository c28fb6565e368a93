"""The classifier's view of each event, and of each time that a person has labelled."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.constants import LABELS
from grid_pipeline.lake.schema import BOOL, SITE, TEXT, TIME, VECTOR, Column, Rows, Table, to_matrix
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Part, Stored, WithMargin
from grid_pipeline.steps.series import HOUR, Series, read_series

MATCH_WITHIN = np.timedelta64(60, "s")
IMAGE_COLUMNS = (
    Column("image", VECTOR, "The default image: 16 channels by 32 columns, from −6 s to 30 s."),
    Column("published_image", VECTOR, "The spectrogram of its 900 s block: 32 frequencies by 32."),
)
PMU_IMAGES = Table(SITE, Column("start_time", TIME, "The event's onset."), *IMAGE_COLUMNS)
PMU_LABEL_IMAGES = Table(
    SITE,
    Column("start_time", TIME, "The onset of the labelled event, or else the label's own time."),
    Column("label", TEXT, "The person's label. Of two for one event, the nearer in time."),
    Column("is_event", BOOL, "The screen found an event within 60 s of the label."),
    *IMAGE_COLUMNS,
    Column("screen_statistics", VECTOR, "What the feature trees see: the screen's log responses."),
)


@step(PMU_IMAGES, "ingest", "pmu", is_daily=True, is_per_site=True)
def pmu_images(pmu_events: WithMargin, pmu_clean: WithMargin, part: Part) -> Iterator[Rows]:
    """Each event as the default image, centred on its onset, and as the published one."""
    onsets = _onsets(pmu_events)
    for rows, series in _days_of(onsets, pmu_clean, part):
        yield {"start_time": onsets[rows], **_images(series, onsets[rows], onsets)}


@step(PMU_LABEL_IMAGES, "score", "pmu_learning", is_daily=True, is_per_site=True)
def pmu_label_images(
    pmu_labels: pa.Table, pmu_events: WithMargin, pmu_clean: WithMargin, part: Part
) -> Iterator[Rows]:
    """The images of people's labels. A label at a time with no data has none."""
    from grid_pipeline.signals.images import excerpts, screen_statistics

    onsets = _onsets(pmu_events)
    labels = pmu_labels.filter(pmu_labels["site"].to_numpy() == part.site)
    centres, chosen = match_labels(labels["time"].to_numpy(), onsets)
    for rows, series in _days_of(centres, pmu_clean, part):
        soon_after = excerpts(series.frequency_hz, series.indices(centres[rows]), series.rate_hz)
        kept = rows[np.isfinite(soon_after).any(axis=1)]
        yield {
            "start_time": centres[kept],
            "label": labels["label"].take(chosen[kept]),
            "is_event": np.isin(centres[kept], onsets),
            **_images(series, centres[kept], onsets),
            "screen_statistics": screen_statistics(
                series.frequency_hz, series.indices(centres[kept])
            ),
        }


def match_labels(times: np.ndarray, onsets: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The distinct centres, in order, and which label each takes. `onsets` are in order.

    A label moves to the nearest onset within 60 s, so that its exact time tells a model nothing.
    """
    nearest = times
    if len(onsets):
        midpoints = onsets[:-1] + np.diff(onsets) // 2
        nearest = onsets[np.searchsorted(midpoints, times)]
    distances = np.abs(nearest - times)
    centres = np.where(distances <= MATCH_WITHIN, nearest, times)
    nearest_first = np.argsort(distances, kind="stable")
    distinct, firsts = np.unique(centres[nearest_first], return_index=True)
    return distinct, nearest_first[firsts]


def images_of(rows: pa.Table, column: str = "image") -> Floats:
    """A column of images, in the shape that the network takes."""
    from grid_pipeline.signals.images import SHAPE, SIZE

    shape = SHAPE if column == "image" else (1, SIZE, SIZE)
    return to_matrix(rows[column]).reshape(len(rows), *shape)


def classes_of(rows: pa.Table) -> Ints:
    return np.array([LABELS.index(label) for label in rows["label"].to_pylist()], dtype=int)


def _onsets(events: Stored) -> np.ndarray:
    return events.read(["start_time"])["start_time"].to_numpy()


def _days_of(times: np.ndarray, clean: Stored, part: Part) -> Iterator[tuple[Ints, Series]]:
    """The positions of the day's `times` and the series around them, if it has any."""
    if len(rows := np.arange(*np.searchsorted(times, part.bounds))):
        first, last = times[rows[[0, -1]]].astype("datetime64[h]")
        yield rows, read_series(clean, first - HOUR, last + 2 * HOUR)


def _images(series: Series, centres: np.ndarray, onsets: np.ndarray) -> dict[str, Floats]:
    from grid_pipeline.signals.images import BLOCK, event_images, published_images

    indices = series.indices(centres)
    return {
        "image": event_images(series.frequency_hz, indices, series.indices(onsets)),
        # The series starts on the hour, so its blocks are the quarter hours.
        "published_image": published_images(series.frequency_hz, indices - indices % BLOCK),
    }
