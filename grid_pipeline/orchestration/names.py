"""Names that the command line shares with Dagster. Importing this does not import Dagster."""

from grid_pipeline.lake.step import Stage

JOBS: dict[Stage, str] = {
    "land": "read_files",
    "ingest": "ingest_month",
    "collate": "collate",
    "report": "report_month",
    "train": "train",
    "score": "score_month",
    "publish": "index_reports",
    "study": "studies",
}
DOWNLOAD = "neso_download"

LAUNCHER_TAG = "grid/launched_by"
"""Set on the runs that the command line and the automation launch."""
COMMAND_TAG, COMMAND_VARIABLE = "grid/command", "GRID_COMMAND_ID"
"""Which command a run belongs to. The processes of one command share it in their environment."""
DOWNLOAD_TAG = "grid/download"
"""`yes` asks the portal for the month. A run launched by hand does so if the month is empty."""
LOCKED_TAG = "grid/holds_lock"
"""Set on a run whose process holds a lock for as long as it lives."""
