"""The colours of the classes, in figures and on the review page."""

from grid_pipeline.constants import LABELS
from grid_pipeline.reports.figures import BLUE, GREEN, GREY, ORANGE

CLASS_COLOURS = dict(zip(LABELS, (GREY, BLUE, ORANGE, GREEN), strict=True))
