"""The page on which a person labels the events that would teach the classifier most."""

from typing import Annotated, Any

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.schema import to_matrix
from grid_pipeline.lake.step import ExternalInput, step
from grid_pipeline.lake.stored import Part, Stored, WithMargin
from grid_pipeline.learning.review import candidates, doubt, review_order
from grid_pipeline.settings.review import ReviewSettings
from grid_pipeline.settings.ssl import ClassSettings
from grid_pipeline.steps.pmu.classes import PROBABILITIES
from grid_pipeline.steps.traces import read_trace

CANDIDATE = np.dtype([("file", int), ("row", int), ("doubt", float)])


class LakeFolder(ExternalInput):
    """Where the lake lies, for the command that a copy of the page gives."""

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], Any]:
        return {"the lake's folder": digest_of(str(lake.root))}, str(lake.root)


@step("page", "publish", "reports")
def review_page(
    pmu_event_classes: list[Stored],
    pmu_embeddings: list[Stored],
    pmu_clean: list[WithMargin],
    settings: ReviewSettings,
    kinds: ClassSettings,
    folder: Annotated[str, LakeFolder()],
    notes: Notes,
    is_simulated: bool,
) -> str:
    """Label the PMU events that would teach the classifier most, by keyboard."""
    from grid_pipeline.reports.review import AFTER_S, BEFORE_S, event_view, labelling_page

    clean = {stored.part: stored for stored in pmu_clean}
    embedded = {stored.part: stored for stored in pmu_embeddings}
    files = [each for each in pmu_event_classes if each.part in clean and each.part in embedded]
    pool, unlabelled = _most_doubtful(files, settings.events)
    embeddings = _embeddings([embedded[classes.part] for classes in files], pool)

    views: list[dict[str, Any]] = []
    for file, row, _ in pool[review_order(pool["doubt"], embeddings, settings.events)]:
        classes = files[file]
        event = classes.read(["site", "start_time", "label", "confidence"]).slice(row, 1)
        site, onset, guess, confidence = (column.to_numpy()[0] for column in event.columns)
        trace = read_trace(clean[classes.part], onset, BEFORE_S, AFTER_S)
        rate_hz = clean[classes.part].recording.rate_hz
        views.append(event_view(site, onset, trace, rate_hz, guess, confidence))

    notes |= {"events": len(views), "unlabelled_events": unlabelled}
    return labelling_page(views, kinds.names, unlabelled, lake=folder, is_simulated=is_simulated)


def _most_doubtful(files: list[Stored], count: int) -> tuple[np.ndarray, int]:
    """The candidates, and how many events nobody has labelled. One file is held at a time."""
    pool, unlabelled = np.empty(0, CANDIDATE), 0
    for file, classes in enumerate(files):
        table = classes.read(["labelled_by", *PROBABILITIES])
        rows = np.flatnonzero(table["labelled_by"].to_numpy() == "model")
        probabilities = np.column_stack([table[name].to_numpy() for name in PROBABILITIES])
        found = np.empty(len(rows), CANDIDATE)
        found["file"], found["row"], found["doubt"] = file, rows, doubt(probabilities[rows])
        pool = np.concatenate([pool, found])
        pool = pool[candidates(pool["doubt"], count)]
        unlabelled += len(rows)
    return np.sort(pool, order=["file", "row"]), unlabelled


def _embeddings(files: list[Stored], pool: np.ndarray) -> Floats:
    """The embeddings of candidates that are in file order. Only their files are read."""
    matrices = [
        to_matrix(files[file].read(["embedding"])["embedding"])[pool["row"][pool["file"] == file]]
        for file in np.unique(pool["file"])
    ]
    return np.concatenate(matrices) if matrices else np.empty((0, 0))
