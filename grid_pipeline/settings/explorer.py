"""Settings for the explorer."""

from pydantic import Field

from grid_pipeline.settings import Section


class ExplorerSettings(Section, name="explorer"):
    """Where the explorer listens, and how links in Dagster and in alerts reach it."""

    port: int = Field(3001, ge=1, le=65535, description="Its port, on 127.0.0.1.")
    link_port: int | None = Field(
        None, ge=1, le=65535, description="The port in links, where a tunnel's near end differs."
    )
