"""What a page on the slow series says of where its data came from."""

from typing import Annotated, Any

from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.outputs import find_stored, parts
from grid_pipeline.lake.step import STEPS, Feed
from grid_pipeline.lake.stored import Part


class _Origin(Feed):
    """As an input, `neso_raw` would have each page drawn again for every new row."""

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], Any]:
        raw = STEPS["neso_raw"]
        months = filter(None, (find_stored(lake, raw, month) for month in parts(lake, raw)))
        is_neso = any(month.recording.is_neso for month in months)
        origin = {"is_simulated": lake.is_simulated, "is_neso": is_neso}
        return {"origin": digest_of(origin)}, origin


Origin = Annotated[dict, _Origin()]
"""`is_simulated` and `is_neso`, for `render`."""
