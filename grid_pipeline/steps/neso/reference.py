"""What the series looked like in the training months, so that later drift can be measured."""

import pyarrow as pa

from grid_pipeline.lake.schema import Rows, Table, to_matrix
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.steps.neso.days import DISTRIBUTIONS


@step(Table(*DISTRIBUTIONS), "train", "neso_learning", is_trained=True)
def neso_reference(tctss_encoder: Stored, neso_days: pa.Table) -> Rows:
    """The distributions of `neso_days`, added up over the encoder's training months."""
    return {
        column.name: to_matrix(neso_days[column.name]).sum(axis=0, keepdims=True)
        for column in DISTRIBUTIONS
    }
