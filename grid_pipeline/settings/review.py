"""Settings of the page on which a person labels events."""

from pydantic import Field

from grid_pipeline.settings import Section


class ReviewSettings(Section, name="review"):
    events: int = Field(50, ge=1, le=1000, description="Events on the review page.")
