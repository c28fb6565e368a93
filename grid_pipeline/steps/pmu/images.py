"""The classifier's view of each event, and of each time that a person has labelled."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.constants import LABELS
from grid_pipeline.durations import HOUR
from grid_pipeline.lake.schema import BOOL, SITE, TEXT, TIME, VECTOR, Column, Rows, Table, to_matrix
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Part, Stored, WithMargin
from grid_pipeline.steps.label_matching import labels_for
from grid_pipeline.steps.series import Series, read_series

IMAGE_COLUMNS = (
    Column("image", VECTOR, "The default image: 16 channels by 32 columns, from −6 s to 30 s."),
    Column("published_image", VECTOR, "The spectrogram of its 900 s block: 32 frequencies by 32."),
)
PMU_IMAGES = Table(SITE, Column("start_time", TIME, "The event's onset."), *IMAGE_COLUMNS)
PMU_LABEL_IMAGES = Table(
    SITE,
    Column("start_time", TIME, "The onset of the labelled event, or else the label's own time."),
    Column("label", TEXT, "The person's label. Of two for one event, the later given."),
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
    start, stop = part.bounds
    times = pmu_labels["time"].to_numpy()
    labels = pmu_labels.filter((times >= start - HOUR) & (times < stop + HOUR))
    labels = labels_for(labels.filter(pc.equal(labels["site"], part.site)), onsets)
    labels = labels.filter(labels["label"].is_valid())
    centres = labels["start_time"].to_numpy()
    for rows, series in _days_of(centres, pmu_clean, part):
        soon_after = excerpts(series.frequency_hz, series.indices(centres[rows]), series.rate_hz)
        kept = rows[np.isfinite(soon_after).any(axis=1)]
        yield {
            "start_time": centres[kept],
            "label": labels["label"].take(kept),
            "is_event": np.isin(centres[kept], onsets),
            **_images(series, centres[kept], onsets),
            "screen_statistics": screen_statistics(
                series.frequency_hz, series.indices(centres[kept])
            ),
        }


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
